"""The real Claude Code, run inside the dry run through claude-agent-sdk."""
