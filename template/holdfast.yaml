# yaml-language-server: $schema=../dist/schemas/settings.json

# A script of replies, so the project runs with no key. For a real model, write anthropic/claude-sonnet-5-5,
# openai/gpt-6.1-sol or ollama/qwen3 here, and put its key (such as ANTHROPIC_API_KEY) in .env.
model: script/replies.yaml
