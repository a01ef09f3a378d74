import ast
import inspect

import isingbench


def test_type_checkers_and_python_see_the_same_names():
    tree = ast.parse(inspect.getsource(isingbench))
    declared = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)} - {None}
    assert declared == set(dir(isingbench))
    assert all(getattr(isingbench, name).__name__ == name for name in declared)
