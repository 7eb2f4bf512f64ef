"""A catalogue's expression, rewritten to compute in 64-bit integers."""

import ast
import json
from collections.abc import Collection


def widened(text: str, narrow: Collection[str]) -> tuple[str, set[str]]:
    """The new expression as a YAML value, and those of the `narrow` tensors that it names."""
    used = set()

    class Widener(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
            if (name := ast.unparse(node)) not in narrow or not isinstance(node.ctx, ast.Load):
                return self.generic_visit(node)
            used.add(name)
            return ast.parse(f"{name}.astype(int)", mode="eval").body

        visit_Attribute = visit_Name  # a struct's field

    tree = Widener().visit(ast.parse(f"({text}\n)", mode="eval"))
    return json.dumps(ast.unparse(tree), ensure_ascii=False), used
