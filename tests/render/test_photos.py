import io
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from oks_plugin.model.instances import Catalogue
from oks_plugin.render.pages.photos import photo_data


def photos_of(names, photos, page, budget=10**7):
    return photo_data(
        photos, Catalogue.of_images(range(len(names)), names), range(len(names)), budget, page
    )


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
    photos = {i: f'{folder}/{name}' for i, name in enumerate(names)} if from_samples else folder
    found = photos_of(names, photos, tmp_path / 'out/report.html')
    assert list(found['embedded']) == ['5'] and found['paths'] == [None] * 5 + ['sub/a%20%231.jpg']
    assert found['folder'] == './../my%20photos/'


def test_the_budget_goes_to_the_first_and_the_rest_are_linked(tmp_path):
    for name in 'abc':
        Image.new('RGB', (8, 8)).save(tmp_path / f'{name}.jpg')
    found = photos_of(['a.jpg', 'b.jpg', 'c.jpg'], tmp_path, tmp_path / 'report.html', budget=2000)
    assert list(found['embedded']) == ['0', '1'] and found['paths'][2] == 'c.jpg'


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
