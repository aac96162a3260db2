"""What a template writes between a sampled reply and the next one, for `Conversation`."""
