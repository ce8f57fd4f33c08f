"""As much of the pruned tree as a page can show."""

from dataclasses import dataclass

from promdif.infra.warehouse.results import Row, ScaleResults, group_rows

MAX_GROUPS, MAX_DEPTH = 8, 4


@dataclass(frozen=True)
class Branch:
    """`conditions` say who is in the node, by covariate; `material_items` are the items that are
    material at some split above it."""

    node: Row
    conditions: dict[str, str]
    material_items: frozenset[str]
    children: tuple["Branch", ...]

    @property
    def leaves(self) -> list["Branch"]:
        return [end for child in self.children for end in child.leaves] or [self]

    @property
    def depth(self) -> int:
        return max((child.depth + 1 for child in self.children), default=0)


def truncate_tree(results: ScaleResults) -> Branch | None:
    """The largest nodes are opened first."""
    children = group_rows(results.get_rows("pruned_tree_nodes"), "parent")
    if not children:
        return None
    [root] = leaves = children[None]
    opened = set()
    while len(leaves) < MAX_GROUPS:
        closed = [node for node in leaves if node.node in children and node.depth < MAX_DEPTH]
        if not closed:
            break
        largest = max(closed, key=lambda node: node.n or 0)
        opened.add(largest.node)
        leaves = [node for node in leaves if node is not largest] + children[largest.node]
    material = group_rows(results.get_rows("tree_effects", material=True), "node")

    def build_branch(
        node: Row, conditions: dict[str, str], material_items: frozenset[str]
    ) -> Branch:
        below = material_items | {row.item for row in material.get(node.node, [])}
        parts = [
            build_branch(child, conditions | {node.split_covariate: child.condition}, below)
            for child in (children[node.node] if node.node in opened else [])
        ]
        return Branch(node, conditions, material_items, tuple(parts))

    return build_branch(root, {}, frozenset())
