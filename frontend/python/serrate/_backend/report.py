"""What went where, for one graph."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Report:
    """It leaves out views and arithmetic on sizes, which cost next to nothing."""

    graph: str  # "forward", "backward" or "inference"
    fused: Counter[tuple[str, ...]] = field(default_factory=Counter)  # the calls of kernels, by their operators
    left: Counter[tuple[str, str]] = field(default_factory=Counter)  # PyTorch's calls, by operator and reason

    def __str__(self) -> str:
        fused_count = sum(len(names) * count for names, count in self.fused.items())
        lines = [f"{self.graph} graph: {fused_count} of {fused_count + self.left.total()} operations fused"]
        lines += [f"  Serrate {count:4} x {', '.join(names)}" for names, count in self.fused.most_common()]
        lines += [f"  PyTorch {count:4} x {name}: {reason}" for (name, reason), count in self.left.most_common()]
        return "\n".join(lines)
