# The configs of format 1, with their keys. Entries are added at a release, and never removed.
- group: model
  names: [albef]
  keys: [checkpoint, head, image_size, name, vocabulary]
- group: model
  names: [blind_length, noise]
  keys: [name]
- group: model
  names: [blind_lm, bridgetower, hf_dual, siglip, vilt]
  keys: [checkpoint, name, revision]
- group: model
  names: [blip]
  keys: [checkpoint, enc_token, name, revision]
- group: model
  names: [clip, clip_b16, clip_l14, clip_laion]
  keys: [arch, name, pretrained, tuned_from]
- group: model
  names: [gemini, openai]
  keys: [api_key_env, attempts, base_url, concurrency, max_tokens, model_id, name, temperature, timeout]
- group: model
  names: [hf_generative]
  keys: [checkpoint, name, processor, prompt, revision]
- group: model
  names: [pixar]
  keys: [checkpoint, max_new_tokens, name, seg_prompt_mode, vision_tower]
- group: model
  names: [predictions]
  keys: [name, path]
- group: model
  names: [smolvlm]
  keys: [checkpoint, name, processor.do_image_splitting, prompt, revision]
- group: task
  names: [diagram]
  keys: [demo, mode, prompts, weights.aesthetics, weights.conciseness, weights.faithfulness, weights.readability]
- group: task
  names: [itc]
  keys: [demo]
- group: task
  names: [itm]
  keys: [demo, probability]
- group: task
  names: [pixar]
  keys: [class_prompts.full_synthetic, class_prompts.real, class_prompts.tampered, demo, mask_resolution, object_prompt,
    paper_table, text_model, zero_one_masks]
- group: dataset
  names: [ARO_Attribution, ARO_Relation, Attribute_action_vaw, Attribute_action_vg, Attribute_color_vaw, Attribute_color_vg,
    Attribute_material_vaw, Attribute_material_vg, Attribute_size_vaw, Attribute_size_vg, Attribute_state_vaw, Attribute_state_vg,
    Object_Location_center_hake, Object_Location_center_swig_agent, Object_Location_center_swig_destination, Object_Location_center_swig_item,
    Object_Location_center_swig_tool, Object_Location_center_vg_obj, Object_Location_center_vg_subj, Object_Location_margin_hake,
    Object_Location_margin_swig_agent, Object_Location_margin_swig_destination, Object_Location_margin_swig_item,
    Object_Location_margin_swig_tool, Object_Location_margin_vg_obj, Object_Location_margin_vg_subj, Object_Location_mid_hake,
    Object_Location_mid_swig_agent, Object_Location_mid_swig_destination, Object_Location_mid_swig_item, Object_Location_mid_swig_tool,
    Object_Location_mid_vg_obj, Object_Location_mid_vg_subj, Object_Size_large_hake, Object_Size_large_swig_agent,
    Object_Size_large_swig_destination, Object_Size_large_swig_item, Object_Size_large_swig_tool, Object_Size_large_vg_obj,
    Object_Size_large_vg_subj, Object_Size_medium_hake, Object_Size_medium_swig_agent, Object_Size_medium_swig_destination,
    Object_Size_medium_swig_item, Object_Size_medium_swig_tool, Object_Size_medium_vg_obj, Object_Size_medium_vg_subj,
    Object_Size_small_hake, Object_Size_small_swig_agent, Object_Size_small_swig_destination, Object_Size_small_swig_item,
    Object_Size_small_swig_tool, Object_Size_small_vg_obj, Object_Size_small_vg_subj, Relation_action_hake, Relation_action_swig,
    Relation_action_vg, Relation_spatial_vg, SugarCrepePP_replace_att, SugarCrepePP_replace_obj, SugarCrepePP_replace_rel,
    SugarCrepePP_swap_att, SugarCrepePP_swap_obj, SugarCrepe_add_att, SugarCrepe_add_obj, SugarCrepe_replace_att,
    SugarCrepe_replace_obj, SugarCrepe_replace_rel, SugarCrepe_swap_att, SugarCrepe_swap_obj, VALSE_actant_swap,
    VALSE_action_replacement, VALSE_coreference_hard, VALSE_coreference_standard, VALSE_counting_adversarial, VALSE_counting_hard,
    VALSE_counting_small_quant, VALSE_existence, VALSE_foil_it, VALSE_plurals, VALSE_relations, Winoground]
  keys: [annotations, annotations_url, aspect, benchmark, data_root, git_blob_sha1, image_folder, name, photos_url,
    source]
- group: dataset
  names: [PaperBananaBench]
  keys: [generated, name, root]
- group: dataset
  names: [custom]
  keys: [columns.category, columns.id, columns.image, columns.negative, columns.positive, columns.positive2, encoding,
    image_root, name, path, sheet]
- group: dataset
  names: [demo]
  keys: [name]
- group: dataset
  names: [diagram_manifest]
  keys: [name, path]
- group: dataset
  names: [pixar]
  keys: [name, root, split, subset]
