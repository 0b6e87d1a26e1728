import io
import shutil
from base64 import b64decode

import numpy as np
import pytest
import writers
from helpers import ROOT, build_metric, people, validate
from PIL import Image
from simulate import as_samples

from oks_plugin import Annotations, Predictions, audit, diagnose
from oks_plugin.render.pages.photos import Photos, photo_data
from oks_plugin.structures.file_names import folder_of_images


def photos_of(names, folder, page, budget=10**7):
    return photo_data(Photos(folder, embed=True), names, range(len(names)), budget, page)


@pytest.mark.parametrize('from_samples', [False, True])
def test_photos_come_only_from_within_the_folder(tmp_path, from_samples):
    folder = tmp_path / 'my photos'
    (folder / 'sub').mkdir(parents=True)
    for path in (tmp_path / 'outside.jpg', folder / 'sub/a #1.jpg'):
        Image.new('RGB', (8, 8)).save(path)
    (folder / 'link.jpg').symlink_to(tmp_path / 'outside.jpg')
    names = [
        '../outside.jpg',
        '..\\outside.jpg',
        str(tmp_path / 'outside.jpg'),
        'link.jpg',
        '\0',
        'sub\\a #1.jpg',
    ]
    if from_samples:
        folder = folder_of_images(names, [f'{folder}/{name}' for name in names])
    found = photos_of(names, folder, tmp_path / 'out/report.html')
    assert list(found['embedded']) == ['5']
    assert (found['folder'], any(found['paths'])) == (None, False)
    found = photos_of(names, folder, tmp_path / 'out/report.html', budget=0)
    assert found['paths'] == [None] * 5 + ['sub/a%20%231.jpg']
    assert found['folder'] == './../my%20photos/'


@pytest.mark.parametrize('command', [diagnose, audit])
def test_photos_are_embedded_only_if_their_folder_is_named(tmp_path, command):
    report, page = command(*writers.yolo(tmp_path)), tmp_path / 'page.html'
    report.write_html(page)
    assert 'data:image/jpeg' not in page.read_text()
    assert 'Photos are linked' in page.read_text()
    report.write_html(page, images=tmp_path)
    assert 'Photos are embedded' in page.read_text()
    assert 'data:image/jpeg' in page.read_text()


@pytest.mark.parametrize('is_named', [False, True])
def test_the_metric_embeds_only_with_its_argument(tmp_path, save, log, is_named):
    truth, results = people(1)
    Image.new('RGB', (8, 8)).save(tmp_path / '1.jpg')
    samples = [{**each, 'img_path': str(tmp_path / '1.jpg')} for each in as_samples(results)]
    named = dict(images=str(tmp_path)) if is_named else {}
    validate(build_metric(ann_file=save(truth), report_dir=tmp_path / 'why', **named), samples)
    page = (tmp_path / 'why/report.html').read_text()
    assert ('data:image/jpeg' in page, '1.jpg' in page) == (is_named, True)


def test_a_page_names_no_folder_of_this_machine(tmp_path):
    home, page = tmp_path / 'alice', tmp_path / 'alice/page.html'
    description, poses = writers.yolo(home)
    (poses / '0001.txt').write_text(2 * f'{(poses / "0001.txt").read_text()}\n')
    metainfo = shutil.copy(ROOT / 'configs/_base_/datasets/lab_mouse.py', home)
    points, paths = (
        np.random.default_rng(0).uniform(0, 99, (4, 7, 2)),
        [f'{home}/{i}.jpg' for i in range(4)],
    )
    arrays = (
        Annotations.from_arrays(points, paths, names=list('abcdefg')),
        Predictions.from_arrays(points[:1], paths[:1]),
    )
    for report in (diagnose(description, poses), diagnose(*arrays, metainfo=metainfo)):
        report.write_html(page)
        assert 'alice' not in page.read_text()


def test_the_budget_goes_to_the_first_and_the_rest_are_linked(tmp_path):
    for name in 'abc':
        Image.new('RGB', (8, 8)).save(tmp_path / f'{name}.jpg')
    found = photos_of(['a.jpg', 'b.jpg', 'c.jpg'], tmp_path, tmp_path / 'report.html', budget=2000)
    assert list(found['embedded']) == ['0', '1']
    assert found['paths'][2] == 'c.jpg'


@pytest.mark.parametrize('orientation', [1, 3, 6, 8])
def test_photos_are_turned_as_mmpose_turns_them(tmp_path, orientation):
    from mmpose.datasets.transforms import LoadImage

    exif, photo = Image.Exif(), Image.new('RGB', (64, 32))
    exif[274] = orientation
    photo.paste('white', (0, 0, 16, 16))
    photo.save(tmp_path / 'a.jpg', exif=exif)
    (url,) = [
        each['url']
        for each in photos_of(['a.jpg'], tmp_path, tmp_path / 'a.html')['embedded'].values()
    ]
    shown = np.array(Image.open(io.BytesIO(b64decode(url.partition(',')[2]))))
    assert np.array_equal(
        shown > 128, LoadImage()(dict(img_path=str(tmp_path / 'a.jpg')))['img'] > 128
    )


@pytest.mark.parametrize('name, top', [('a.png', 4095), ('a.png', 65535), ('a.tif', 4095)])
def test_a_photo_of_more_than_8_bits_keeps_its_shades(tmp_path, name, top):
    Image.fromarray(np.tile(np.linspace(300, top, 64).astype(np.uint16), (8, 1))).save(
        tmp_path / name
    )
    url = photos_of([name], tmp_path, tmp_path / 'report.html')['embedded']['0']['url']
    shades = np.array(Image.open(io.BytesIO(b64decode(url.partition(',')[2]))))[4, :, 0]
    assert shades == pytest.approx(np.linspace(0, 255, 64), abs=6)
