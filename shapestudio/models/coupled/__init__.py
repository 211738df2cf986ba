"""Models that predict hidden structures from an observed one."""
