import ast
import sys
from pathlib import Path

import pytest
from helpers import ROOT, run_program

import oks_plugin
from oks_plugin.explain.detectors import DETECTORS

PACKAGE = ROOT / 'oks_plugin'
LAYERS = [
    *('structures', 'formats', 'metrics', 'postprocess', 'inputs', 'diagnosis', 'explain'),
    *('render', 'report', 'evaluator', 'integrations', 'jobs', 'api', 'cli'),
]
FRAMEWORKS = {'mmpose', 'mmengine', 'mmcv', 'torch', 'xtcocotools'}


def imports_of(path):
    """The folders of this package that a file imports, and the other packages."""
    inside, outside, place = set(), set(), path.relative_to(PACKAGE).parts
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            outside |= {alias.name.split('.')[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            outside.add(node.module.split('.')[0])
        elif isinstance(node, ast.ImportFrom):
            inside.add([*place[: -node.level], *(node.module or node.names[0].name).split('.')][0])
    return inside, outside


@pytest.mark.parametrize('layer', LAYERS)
def test_imports_flow_one_way(layer):
    files = list((PACKAGE / layer).rglob('*.py')) or [PACKAGE / f'{layer}.py']
    inside, outside = (set().union(*each) for each in zip(*map(imports_of, files)))
    assert inside - {layer, '__version__'} <= set(LAYERS[: LAYERS.index(layer)])
    assert bool(outside & FRAMEWORKS) == (layer == 'integrations')


def test_every_folder_is_a_layer_and_has_its_tests():
    folders = {path.parent.name for path in PACKAGE.glob('*/__init__.py')}
    assert folders == set(LAYERS) - {'api'}
    assert all(list((ROOT / 'tests' / folder).glob('test_*.py')) for folder in folders)


def test_every_public_name_is_there():
    released = {'OKSNMS', 'InputError', 'Report', 'diagnose', 'OKSDiagnosisMetric'}
    assert released < set(oks_plugin.__all__)
    assert all(getattr(oks_plugin, name).__name__ == name for name in oks_plugin.__all__)
    assert not hasattr(oks_plugin, 'diagnoze')


def test_the_import_is_light_and_registers_once_mmpose_comes():
    program = (
        'import sys, oks_plugin; oks_plugin.diagnose;'
        'assert not {"mmengine", "torch", "matplotlib", "pandas", "scipy"} & set(sys.modules);'
        'from mmpose.evaluation import CocoMetric; from mmpose.registry import HOOKS, METRICS;'
        'print(METRICS.get("OKSDiagnosisMetric"), HOOKS.module_dict["DiagnosisHook"])'
    )
    assert run_program(sys.executable, '-c', program).count('oks_plugin.integrations.mmpose') == 2


def module_level_imports(path):
    """The modules of this package that a file names as it is imported."""
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or '').split('.'))
            for alias in node.names:
                places = base / f'{alias.name}.py', base.with_suffix('.py'), base / '__init__.py'
                yield next(filter(Path.exists, places))


def test_there_is_no_circle_of_imports():
    graphlib = pytest.importorskip('graphlib')
    graph = {path: set(module_level_imports(path)) for path in PACKAGE.rglob('*.py')}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_only_its_own_file_names_a_detector():
    for detector in DETECTORS:
        naming = [p for p in PACKAGE.rglob('*.py') if f"'{detector.code}'" in p.read_text('utf-8')]
        assert len([path for path in naming if path.name != '__init__.py']) == 1, detector.code
