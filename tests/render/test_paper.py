"""Tables and figures for a paper."""

import csv
import re
import shutil
from xml.etree import ElementTree

import pytest
from helpers import people, run_program, words

from oks_plugin import InputError, compare, diagnose, thresholds

TRUTH, GOOD = people(60, 2, noise=3)
NAME = r'$a_1 & <b> 50% \x{'


@pytest.fixture(scope='module')
def three():
    poor, alike = people(60, 2, noise=7)[1], people(60, 2, noise=3)[1]
    alike[0]['keypoints'][:9] = [1] * 9
    return compare(TRUTH, {'poor': poor, NAME: GOOD, 'alike': alike})


def table(result, path, columns=None):
    result.write_table(path, columns)
    return path.read_text('utf-8-sig')


def test_the_usual_columns_are_those_of_a_coco_paper(three, tmp_path):
    head, _, _, second, *_ = map(words, table(three, tmp_path / 'a.md').splitlines())
    assert head == (
        '| Model | AP | 95% interval | Difference (95% interval) | AP50 | AP75 | AP (M) | AP (L) '
        '| AR |'
    )
    model = three.to_dict()['models'][1]
    delta, (low, high) = model['delta']['AP'], model['interval']['AP']
    assert f'{100 * delta:+.1f}\\* ({100 * low:+.1f} to {100 * high:+.1f})' in second


def test_nothing_within_noise_of_the_next_is_bold(three, tmp_path):
    assert len({each['AP'] for each in three.metrics.values()}) == 3
    assert '**' not in table(three, tmp_path / 'a.md')


def test_columns_are_chosen_by_their_usual_names(three, tmp_path, cli, save):
    rows = csv.DictReader(table(three, tmp_path / 'a.csv', ['apm', 'AP50', 'miss']).splitlines())
    assert rows.fieldnames == ['model', 'runs', 'AP (M)', 'AP50', 'loss_miss']
    assert float(next(rows)['AP50']) == pytest.approx(
        100 * three.metrics['poor']['AP .5'], abs=0.01
    )
    with pytest.raises(InputError, match=r"names 'mAP', but they are 'AP', 'AP50'"):
        three.write_table(tmp_path / 'b.md', ['mAP'])
    assert (
        'Add --table' in cli('compare', save(TRUTH), save(GOOD), save(GOOD), '--columns', 'AP')[1]
    )


@pytest.mark.skipif(not shutil.which('pdflatex'), reason='LaTeX is not installed.')
def test_the_latex_compiles(three, tmp_path):
    three.write_table(tmp_path / 'table.tex')
    (tmp_path / 'paper.tex').write_text(
        r'\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}'
    )
    assert '(1 page' in run_program('pdflatex', '-halt-on-error', 'paper.tex', cwd=tmp_path)


def texts_in(path):
    return [each.text for each in ElementTree.parse(path).iter('{http://www.w3.org/2000/svg}text')]


def test_figures_hold_their_numbers_and_names_as_text(three, tmp_path):
    path, report = tmp_path / 'a.svg', diagnose(TRUTH, GOOD)
    report.plot(path)
    assert {'jitter', f'{100 * report.budget["jitter"]:.1f}'} <= set(texts_in(path))
    three.plot(path)
    assert f'{NAME} (AP {100 * three.metrics[NAME]["AP"]:.1f})' in texts_in(path)
    thresholds(TRUTH, GOOD).plot(path)
    assert 'Precision, %' in texts_in(path)


def test_a_figure_is_one_column_wide_and_clear_in_grey(three, tmp_path):
    figure = three.plot(tmp_path / 'a.pdf')
    content = (tmp_path / 'a.pdf').read_bytes()
    assert re.search(rb'/MediaBox \[ 0 0 234 ', content)
    assert b'/TrueType' in content or b'/CIDFontType2' in content
    assert b'/Type3' not in content
    assert b'/Subtype /Image' not in content
    fills = [bars[0].get_facecolor() for bars in figure.axes[0].containers]
    light, middle, dark = sorted(
        (0.3 * r + 0.59 * g + 0.11 * b for r, g, b, _ in fills), reverse=True
    )
    assert light - 0.2 > middle > dark + 0.2


@pytest.mark.parametrize('command, count', [('diagnose', 1), ('thresholds', 1), ('compare', 2)])
def test_the_flag_writes_a_figure(cli, save, tmp_path, command, count):
    cli(command, save(TRUTH), *[save(GOOD)] * count, '--figure', tmp_path / 'a.png')
    assert (tmp_path / 'a.png').read_bytes().startswith(b'\x89PNG')
