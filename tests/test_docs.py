"""Follows the manual as a reader would: after the demo, page by page, block by block."""

import json
import os
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
import write_api_page
from draw_scenes import write_scenes
from helpers import DEMO, ROOT, load, meta_of, people, run_program
from mmengine.config import Config
from mmengine.evaluator import Evaluator
from mmengine.registry import HOOKS, DefaultScope
from PIL import Image
from simulate import HEIGHT, WIDTH, as_samples, simulate

import oks_plugin
from oks_plugin import DiagnosisHook
from oks_plugin.cli import main
from oks_plugin.cli.flags import described_arguments

PAGES = [*sorted(ROOT.glob('*.md')), *sorted(ROOT.glob('docs/*.md'))]
ANNOTATIONS = 'data/synthetic/val/annotations.json'
# These build environments, and `.ci/run` does what they do.
LEFT_TO_CI = ('bash tools/demo.sh', 'bash tools/run_tests.sh', 'bash .ci/run', 'pip install .')
# Their commands train, benchmark, or start several processes.
LONG = (
    *('CONTRIBUTING.md', 'command-line.md', 'compare.md', 'configuration.md'),
    *('custom-datasets.md', 'performance.md', 'setup.md'),
)
NO_RERUN = '--cfg-options default_hooks.diagnosis.rerun=0'
ONE_EPOCH = f'{NO_RERUN} train_cfg.max_epochs=1 default_hooks.checkpoint.save_optimizer=False'
# What would take hours or need a download runs at a smaller size.
SHORTER = {
    '--count 5000': '--count 4',
    '--work-dir work_dirs/retrained': f'--work-dir work_dirs/retrained {ONE_EPOCH}',
    'train.py hrnet_mouse.py': f'train.py hrnet_mouse.py {ONE_EPOCH} train_cfg.val_interval=1 '
    'model.backbone.init_cfg=None train_dataloader.dataset.indices=2',
    'epoch_10.pth': 'epoch_1.pth',
    'epoch_210.pth': f'epoch_1.pth {NO_RERUN}',
    '2 --cfg-options': f'2 {NO_RERUN} test_dataloader.dataset.indices=16',
    'benchmark.py --cases': 'benchmark.py --cases dense-500',
    '--repeat 10': '--repeat 2 --runs 1',
    '--keypoints 133 --images 5 --objects 1000': '--keypoints 133 --images 2 --objects 30 --runs 1',
}


def blocks_of(page, *languages):
    blocks = re.findall(r'^```(\w+)\n(.*?)^```', page.read_text('utf-8'), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in blocks if language in languages]


def write_mouse_export(folder):
    """Synthetic stand-ins for the files that the page on custom datasets starts from."""
    (folder / 'images').mkdir(parents=True)
    export, _ = simulate(0, 4, keypoints=7, objects=(2, 3))
    for image in export['images']:
        Image.new('RGB', (WIDTH, HEIGHT), 'grey').save(folder / 'images' / image['file_name'])
    for each in export['annotations']:
        each.update(area=each['bbox'][2] * each['bbox'][3], segmentation=[])
    export['categories'][0]['keypoints'] = [
        *('snout', 'left_ear', 'right_ear', 'neck', 'left_hip', 'right_hip', 'tail_base')
    ]
    for name in ('train', 'val'):
        (folder / f'{name}.json').write_text(json.dumps(export))
    rng = np.random.default_rng(0)
    for each in export['annotations']:
        each['keypoints'] = (each['keypoints'] + rng.normal(0, [2, 2, 0] * 7)).tolist()
    (folder / 'val_again.json').write_text(json.dumps(export))


@pytest.fixture(scope='module')
def checkout(tmp_path_factory):
    """A stand-in for a clone in which the demo has run."""
    folder = tmp_path_factory.mktemp('checkout')
    for name in ('configs', 'tools'):
        (folder / name).symlink_to(ROOT / name)
    (folder / 'bin').mkdir()
    command = folder / 'bin/oks-plugin'
    command.write_text(f'#!{sys.executable}\nfrom oks_plugin.cli import main\nexit(main())\n')
    command.chmod(0o755)

    write_mouse_export(folder / 'data/lab_mouse')
    write_scenes(folder / 'data/synthetic/val', 150, 0)
    (folder / 'demo.log').write_text(run_demo(folder, 'test_evaluator.report_dir=work_dirs/demo'))
    return folder


def run_demo(folder, option):
    # With time to spare, a busy machine changes nothing.
    options = '--cfg-options', option, 'default_hooks.diagnosis.rerun=3000'
    files = f'{DEMO}.py', f'{DEMO}.pth'
    return run_program(sys.executable, 'tools/test.py', *files, *options, cwd=folder)


def run_shell(code, folder):
    for long, short in SHORTER.items():
        code = code.replace(long, short)
    code = '\n'.join(line for line in code.splitlines() if not line.startswith(LEFT_TO_CI))
    path = os.pathsep.join([f'{folder}/bin', os.path.dirname(sys.executable), os.environ['PATH']])
    return run_program('bash', '-euc', code, cwd=folder, PATH=path)


def check_config(code, folder):
    """The lines must fit the demo's config, or their own base, and give a working evaluator."""
    path = folder / 'snippet.py'
    path.write_text(f"_base_ = ['{DEMO}.py']\n{code}")
    config = Config.fromfile(path)
    with DefaultScope.overwrite_default_scope('mmpose'):
        evaluator = Evaluator(config.val_evaluator)
        if 'default_hooks' in code:
            assert isinstance(HOOKS.build(config.default_hooks.diagnosis), DiagnosisHook)
    evaluator.dataset_meta = meta_of('coco')
    samples = as_samples(load('work_dirs/demo/predictions.json'))
    evaluator.process(samples)
    values = evaluator.evaluate(len(samples))
    assert values['coco/AP'] > 0.6
    assert any(key.endswith('/gain_miss') for key in values)


@pytest.mark.slow
@pytest.mark.parametrize(
    'page',
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.exhaustive] * (page.name in LONG))
        for page in PAGES
        if blocks_of(page, 'bash', 'python')
    ],
)
def test_commands_and_snippets_run(page, checkout, monkeypatch, log):
    monkeypatch.chdir(checkout)
    for language, code in blocks_of(page, 'bash', 'python'):
        if language == 'bash':
            run_shell(code, checkout)
        elif file_name := re.match(r'# (\S+\.py)\n', code):
            (checkout / file_name[1]).write_text(code)
        elif re.search(r'^(val_evaluator|visualizer|default_hooks) =', code, re.MULTILINE):
            check_config(code, checkout)
        else:
            exec(code, {})
    assert 'Could not' not in log()


@pytest.mark.slow
def test_the_demo_shows_every_error(checkout):
    document = load(checkout / 'work_dirs/demo/diagnosis.json')
    assert 0.5 < document['metrics']['AP'] < 0.85
    assert all(document['counts'].values())
    assert all(document['instance_counts'].values())


@pytest.mark.slow
def test_the_demo_has_no_fault_and_its_next_step_wins_what_the_log_says(checkout):
    explanations = load(checkout / 'work_dirs/demo/diagnosis.json')['explanations']
    codes = [each['code'] for each in explanations]
    assert codes == ['postprocessing', 'boxes', 'miss', 'ceiling']
    assert explanations[0]['gain'] >= 0.05
    (command,) = re.findall(r'^Run: +(.*)', (checkout / 'demo.log').read_text(), re.MULTILINE)
    run_shell(f'{command} --json tuned.json', checkout)
    tuned, (low, high) = load(checkout / 'tuned.json'), explanations[0]['interval']
    assert low <= tuned['held_out_ap'] - tuned['baseline_ap'] <= high


@pytest.mark.slow
def test_the_gallery_has_photos_even_of_images_without_a_detector_box(checkout):
    boxes = load(checkout / 'data/synthetic/val/boxes.json')
    assert len({box['image_id'] for box in boxes}) < len(load(checkout / ANNOTATIONS)['images'])
    page = (checkout / 'work_dirs/demo/report.html').read_text('utf-8')
    links = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])['photos']['paths']
    boxless = {each['image_id'] for each in load(checkout / ANNOTATIONS)['annotations']}
    boxless -= {box['image_id'] for box in boxes}
    assert boxless
    assert all(f'{image:06}.jpg' in links for image in boxless)


@pytest.mark.slow
@pytest.mark.skipif(
    f'opencv-python=={cv2.__version__}.' not in (ROOT / 'tools/requirements.txt').read_text(),
    reason='The demo pins its OpenCV, and other builds draw and decode other pixels.',
)
@pytest.mark.parametrize('is_mistaken', [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_the_readme_shows_what_the_demo_prints(checkout, is_mistaken):
    def split(line):
        number = r'\d[\d,]*\.?\d*'
        values = [float(text.replace(',', '')) for text in re.findall(number, line)]
        return ' '.join(re.sub(number, '#', line).split()), values

    log = (checkout / 'demo.log').read_text()
    if is_mistaken:
        mistake = re.search(r'`bash tools/demo.sh (\S+)`', (ROOT / 'README.md').read_text('utf-8'))
        log = run_demo(checkout, mistake[1])
    printed = dict(map(split, log.splitlines()))
    _, shown = blocks_of(ROOT / 'README.md', 'text')[is_mistaken]
    for words, values in (split(line) for line in shown.splitlines() if line != '...'):
        # Another processor rounds differently, which can move a few keypoints.
        assert values == pytest.approx(printed[words], rel=0.02, abs=1)


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', page.read_text('utf-8')):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r'^#+ (.*)', target.read_text('utf-8'), re.MULTILINE)
            assert anchor in [re.sub(r'[^\w ]', '', h).lower().replace(' ', '-') for h in headings]


def test_the_api_page_is_the_codes():
    assert write_api_page.PAGE.read_text('utf-8') == write_api_page.page()
    assert sorted(' '.join(write_api_page.SECTIONS.values()).split()) == sorted(oks_plugin.__all__)


@pytest.mark.parametrize('name', write_api_page.SECTIONS['Functions'].split())
def test_a_public_function_declares_and_explains_every_argument(name):
    function = getattr(oks_plugin, name)
    arguments = write_api_page.parameters(function)
    sections = write_api_page.split_docstring(function)[1]
    own, shared = map(described_arguments, (function, oks_plugin.diagnose))
    assert set(own) <= {each.name for each in arguments} <= {*own, *shared}
    assert not [each for each in arguments if each.annotation in ('Any', each.empty)]
    assert {'Returns', 'Example'} <= set(sections)


@pytest.mark.slow
def test_the_examples_in_the_docstrings_run(tmp_path, monkeypatch):
    truth, results = people(12)
    again = {
        **truth,
        'annotations': [{**a, **r, 'id': a['id']} for a, r in zip(truth['annotations'], results)],
    }
    files = dict(val=truth, val_again=again, predictions=results, soft=results[1:])
    for name, content in files.items():
        (tmp_path / f'{name}.json').write_text(json.dumps(content))
    monkeypatch.chdir(tmp_path)
    labels = np.random.default_rng(0).uniform(0, 100, (12, 2, 2))
    names = {name: getattr(oks_plugin, name) for name in oks_plugin.__all__}
    names.update(np=np, labels=labels, poses=labels + 1)
    examples = re.findall(r'^>>> (.*)', write_api_page.page(), re.MULTILINE)
    assert len(examples) > 10
    for line in examples:
        exec(line, names)


@pytest.mark.slow
def test_mypy_rejects_a_misspelt_keyword(tmp_path):
    pytest.importorskip('mypy')
    program = tmp_path / 'program.py'
    program.write_text(
        "from oks_plugin import diagnose\ndiagnose('a', 'p', max_det=3, rule='paper')"
    )
    # In this process, it would raise the recursion limit for all later tests.
    command = sys.executable, '-m', 'mypy', program, '--follow-imports=silent'
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r'error: (.*?") ', output) == ['Unexpected keyword argument "max_det"']


def test_every_place_tells_the_same_version(capsys):
    version = oks_plugin.__version__
    with pytest.raises(SystemExit):
        main(['--version'])
    assert capsys.readouterr().out == f'oks-plugin {version}\n'
    assert f'\nversion: {version}\n' in (ROOT / 'CITATION.cff').read_text()
    assert re.search(r'^## (.*)', (ROOT / 'CHANGELOG.md').read_text(), re.MULTILINE)[1] == version


def test_the_readme_is_short():
    assert len((ROOT / 'README.md').read_text('utf-8').splitlines()) <= 125


def test_every_flag_and_every_findings_code_is_in_the_manual(capsys):
    manual = ''.join(page.read_text('utf-8') for page in PAGES)
    source = ''.join(path.read_text('utf-8') for path in ROOT.glob('oks_plugin/**/*.py'))
    for command in ('diagnose', 'compare', 'thresholds', 'diff', 'tune', 'postprocess', 'sigmas'):
        with pytest.raises(SystemExit):
            main([command, '--help'])
    flags = set(re.findall(r'^  (--[a-z-]+)', capsys.readouterr().out, re.MULTILINE))
    pattern = r"(?:'error'|'warning'|'note'|level),\s+'([a-z]+(?:-[a-z]+)+)',"
    codes = set(re.findall(pattern, source))
    assert len(flags) > 20
    assert len(codes) > 40
    assert (
        [each for each in flags if each not in manual]
        == [code for code in codes if f'`{code}`' not in manual]
        == []
    )
