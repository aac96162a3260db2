"""Chats: a sandbox for templates that notes who wrote each character, and the ids and masks made from that.

Nothing is imported here, so that jinja2 is loaded only by the first chat.
"""
