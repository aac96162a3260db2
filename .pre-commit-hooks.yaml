- id: tokenloom-check
  name: tokenloom check
  description: Say what is wrong with each tokenizer whose files have changed.
  entry: tokenloom check --folders
  language: python
  files: (^|/)(tokenizer\.json|tokenizer_config\.json|special_tokens_map\.json|added_tokens\.json|chat_template\.jinja|additional_chat_templates/[^/]+\.jinja)$
  require_serial: true
