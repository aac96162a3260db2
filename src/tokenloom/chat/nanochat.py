"""nanochat's way to write a chat, as a template. Its tokenizers have none of their own."""

SPECIAL_TOKENS = (
    "<|bos|>",
    "<|user_start|>",
    "<|user_end|>",
    "<|assistant_start|>",
    "<|assistant_end|>",
    "<|python_start|>",
    "<|python_end|>",
    "<|output_start|>",
    "<|output_end|>",
)

# Saved tokenizers hold this text. To change it, add the new one before it in `BUILTIN_TEMPLATES`.
TEMPLATE = r"""{%- macro text_of(content) -%}
  {%- if content is string -%}
    {{- content -}}
  {%- else -%}
    {%- for part in content -%}
      {%- if part.type != 'text' -%}
        {{- raise_exception('This message can hold only text, not a part of type ' ~ part.type ~ '.') -}}
      {%- endif -%}
      {{- part.text -}}
    {%- endfor -%}
  {%- endif -%}
{%- endmacro -%}
{%- if tools -%}
  {{- raise_exception('This format cannot describe tools. Its one tool is Python.') -}}
{%- endif -%}
{%- set has_system = messages[0].role == 'system' -%}
{%- if has_system and messages | length == 1 -%}
  {{- raise_exception('A user message must follow the system message.') -}}
{%- endif -%}
{{- '<|bos|>' -}}
{%- for message in (messages[1:] if has_system else messages) -%}
  {%- set expected = loop.cycle('user', 'assistant') -%}
  {%- if message.role != expected -%}
    {{- raise_exception('Turns must alternate: expected ' ~ expected ~ ', not ' ~ message.role ~ '.') -}}
  {%- elif message.tool_calls -%}
    {{- raise_exception('Write a tool call as a part of type python, and its result as python_output.') -}}
  {%- elif expected == 'user' -%}
    {{- '<|user_start|>' -}}
    {%- if has_system and loop.first -%}
      {{- text_of(messages[0].content) ~ '\n\n' -}}
    {%- endif -%}
    {{- text_of(message.content) ~ '<|user_end|>' -}}
  {%- else -%}
    {{- '<|assistant_start|>' -}}
    {%- set content = message.content -%}
    {%- for part in ([{'type': 'text', 'text': content}] if content is string else content) -%}
      {%- if part.type == 'python_output' -%}
        {{- '<|output_start|>' ~ part.text ~ '<|output_end|>' -}}
      {%- elif part.type == 'python' -%}
        {%- generation -%}{{- '<|python_start|>' ~ part.text ~ '<|python_end|>' -}}{%- endgeneration -%}
      {%- else -%}
        {%- generation -%}{{- text_of([part]) -}}{%- endgeneration -%}
      {%- endif -%}
    {%- endfor -%}
    {%- generation -%}{{- '<|assistant_end|>' -}}{%- endgeneration -%}
  {%- endif -%}
{%- endfor -%}
{%- if add_generation_prompt -%}
  {{- '<|assistant_start|>' -}}
{%- endif -%}
"""
