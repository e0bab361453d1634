# VL-CheckList: objects, attributes and relations, in 56 subsets
task: itc
breakdown: aspect
method: Each aspect is the mean of its sources, and each source the mean of its files.
datasets:
  - name: Object
    datasets:
      - name: Object_size_large
        datasets:
          - name: vg
            datasets:
              - Object_Size_large_vg_obj
              - Object_Size_large_vg_subj
          - name: swig
            datasets:
              - Object_Size_large_swig_agent
              - Object_Size_large_swig_destination
              - Object_Size_large_swig_item
              - Object_Size_large_swig_tool
          - Object_Size_large_hake
      - name: Object_size_medium
        datasets:
          - name: vg
            datasets:
              - Object_Size_medium_vg_obj
              - Object_Size_medium_vg_subj
          - name: swig
            datasets:
              - Object_Size_medium_swig_agent
              - Object_Size_medium_swig_destination
              - Object_Size_medium_swig_item
              - Object_Size_medium_swig_tool
          - Object_Size_medium_hake
      - name: Object_size_small
        datasets:
          - name: vg
            datasets:
              - Object_Size_small_vg_obj
              - Object_Size_small_vg_subj
          - name: swig
            datasets:
              - Object_Size_small_swig_agent
              - Object_Size_small_swig_destination
              - Object_Size_small_swig_item
              - Object_Size_small_swig_tool
          - Object_Size_small_hake
      - name: Object_location_center
        datasets:
          - name: vg
            datasets:
              - Object_Location_center_vg_obj
              - Object_Location_center_vg_subj
          - name: swig
            datasets:
              - Object_Location_center_swig_agent
              - Object_Location_center_swig_destination
              - Object_Location_center_swig_item
              - Object_Location_center_swig_tool
          - Object_Location_center_hake
      - name: Object_location_mid
        datasets:
          - name: vg
            datasets:
              - Object_Location_mid_vg_obj
              - Object_Location_mid_vg_subj
          - name: swig
            datasets:
              - Object_Location_mid_swig_agent
              - Object_Location_mid_swig_destination
              - Object_Location_mid_swig_item
              - Object_Location_mid_swig_tool
          - Object_Location_mid_hake
      - name: Object_location_margin
        datasets:
          - name: vg
            datasets:
              - Object_Location_margin_vg_obj
              - Object_Location_margin_vg_subj
          - name: swig
            datasets:
              - Object_Location_margin_swig_agent
              - Object_Location_margin_swig_destination
              - Object_Location_margin_swig_item
              - Object_Location_margin_swig_tool
          - Object_Location_margin_hake
  - name: Attribute
    datasets:
      - name: Attribute_color
        datasets:
          - Attribute_color_vg
          - Attribute_color_vaw
      - name: Attribute_material
        datasets:
          - Attribute_material_vg
          - Attribute_material_vaw
      - name: Attribute_action
        datasets:
          - Attribute_action_vg
          - Attribute_action_vaw
      - name: Attribute_size
        datasets:
          - Attribute_size_vg
          - Attribute_size_vaw
      - name: Attribute_state
        datasets:
          - Attribute_state_vg
          - Attribute_state_vaw
  - name: Relation
    datasets:
      - name: Relation_action
        datasets:
          - Relation_action_vg
          - Relation_action_swig
          - Relation_action_hake
      - name: Relation_spatial
        datasets:
          - Relation_spatial_vg
