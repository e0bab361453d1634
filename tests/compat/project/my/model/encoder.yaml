_target_: lab_models.Encoder
name: encoder
fingerprint: v1
salt: ""
