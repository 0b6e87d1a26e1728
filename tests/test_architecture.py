import ast

import pytest
from helpers import ROOT

LAYERS = ['core', 'io', 'postprocess', 'diagnosis', 'report', 'api', 'engine', 'cli']
FRAMEWORKS = {'mmpose', 'mmengine', 'mmcv', 'torch', 'xtcocotools'}


@pytest.mark.parametrize('layer', LAYERS[:5] + LAYERS[6:])
def test_imports_flow_one_way(layer):
    files = list((ROOT / 'oks_plugin' / layer).glob('*.py'))
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [(n.level, n.module or '') for n in nodes if isinstance(n, ast.ImportFrom)]
    modules += [(0, alias.name) for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    inside, outside = ({m.split('.')[0] for at, m in modules if at == level} for level in (2, 0))
    assert files and inside <= set(LAYERS[: LAYERS.index(layer)]) - {'engine'}
    assert bool(outside & FRAMEWORKS) == (layer == 'engine')
