# Gemini as a diagram judge. Needs GEMINI_API_KEY and the gemini extra.
_target_: vlbench.models.api.gemini.Gemini
name: gemini
model_id: gemini-4-hydrogen
base_url: null
api_key_env: null
temperature: 0.0
max_tokens: 16384  # Thinking counts towards it.
timeout: 120
attempts: 4
concurrency: 16
response_format: json_schema  # or json_object; null sends none
api_version: null  # null is the SDK's default, or v1beta for a -latest name
