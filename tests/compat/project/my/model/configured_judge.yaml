_target_: lab_models.ConfiguredJudge
name: configured_judge
value: 0.7
style:
  tone: strict
stop_words: [END, STOP]
api_key: not-a-real-key
