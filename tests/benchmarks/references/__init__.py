"""Answers to judge errors by. They share no code with tbci."""
