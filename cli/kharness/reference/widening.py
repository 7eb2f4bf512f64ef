"""A catalogue's expression, rewritten to compute in 64-bit integers."""

import ast
import json
from collections.abc import Collection


def widened(text: str, narrow: Collection[str]) -> tuple[str, set[str]]:
    """The new expression as a YAML value, and those of the `narrow` tensors that it names."""
    used = set()

    class Widener(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node.id not in narrow or not isinstance(node.ctx, ast.Load):
                return node
            used.add(node.id)
            return ast.parse(f"{node.id}.astype(int)", mode="eval").body

    tree = Widener().visit(ast.parse(f"({text}\n)", mode="eval"))
    return json.dumps(ast.unparse(tree), ensure_ascii=False), used
