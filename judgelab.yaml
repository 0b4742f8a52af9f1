# This file marks a judgelab workspace. Its state lives beside it, in .judgelab/.
format: 1

# Judges by name, for --judge NAME. Keys stay in the environment: name the variable, never its value.
judges:
#  local:
#    model: YOUR_MODEL
#    base_url: http://localhost:11434/v1
#  hosted:
#    model: YOUR_MODEL
#    base_url: https://api.openai.com/v1
#    api_key_env: OPENAI_API_KEY
#    input_price: 1.0          # your price for a million tokens
#    output_price: 4.0
#    requests_per_minute: 500
