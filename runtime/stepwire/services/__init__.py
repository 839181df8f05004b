"""What nodes call: models, tools, memory and the sandbox."""
