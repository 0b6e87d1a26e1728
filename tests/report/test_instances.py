import csv

from helpers import annotation, dataset, figure, result

from oks_plugin import diagnose


def as_rows(report, path):
    report.write_csv(path)
    with path.open(encoding='utf-8-sig', newline='') as file:
        return list(csv.DictReader(file))


def test_every_instance_has_its_outcome(tmp_path):
    truth = dataset([annotation(figure(200 * i), i, v=2 * (i != 3)) for i in range(4)])
    flawed = figure(0)
    flawed[[15, 16]] = flawed[[16, 15]]
    poses = [flawed, figure(0), figure(225), figure(0, 700), figure(600)]
    rows = as_rows(
        diagnose(truth, [result(p, 1 - i / 10) for i, p in enumerate(poses)]), tmp_path / 'a.csv'
    )
    assert [(row['prediction_index'], row['annotation_id'], row['outcome']) for row in rows] == [
        ('0', '0', 'matched'),
        ('1', '', 'second_match_at_50'),
        ('2', '1', 'imprecise'),
        ('3', '', 'far_from_labels_at_50'),
        ('4', '', 'ignored'),
        ('', '2', 'far_from_poses_at_50'),
    ]
    assert (rows[0]['classes'], rows[0]['inversion'], rows[0]['score']) == (
        'g' * 15 + 'ii',
        '2',
        '1.0',
    )
    assert abs(float(rows[0]['oks']) - 15 / 17) < 1e-6


def test_users_text_cannot_become_a_formula(tmp_path):
    truth = dataset([annotation(figure(), '@SUM(A1)', '=1+1')])
    (row,) = as_rows(diagnose(truth, [result(figure(), -1, '=1+1')]), tmp_path / 'a.csv')
    assert (row['image_id'], row['file_name'], row['annotation_id']) == (
        "'=1+1",
        "'=1+1.jpg",
        "'@SUM(A1)",
    )
    assert row['score'] == '-1.0'
