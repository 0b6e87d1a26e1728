# Example metainfo: a mouse seen from above. Copy it, and describe your own skeleton.
# MMPose and `oks-plugin --metainfo` execute this file.
dataset_info = dict(
    dataset_name='lab_mouse',
    paper_info=dict(),
    # In the order of the annotations' `keypoints`. `swap` names the left-right counterpart,
    # which flip augmentation needs, and without which no error can be an inversion.
    keypoint_info={
        0: dict(name='snout', id=0, color=[51, 153, 255], type='upper', swap=''),
        1: dict(name='left_ear', id=1, color=[0, 255, 0], type='upper', swap='right_ear'),
        2: dict(name='right_ear', id=2, color=[255, 128, 0], type='upper', swap='left_ear'),
        3: dict(name='neck', id=3, color=[51, 153, 255], type='upper', swap=''),
        4: dict(name='left_hip', id=4, color=[0, 255, 0], type='lower', swap='right_hip'),
        5: dict(name='right_hip', id=5, color=[255, 128, 0], type='lower', swap='left_hip'),
        6: dict(name='tail_base', id=6, color=[51, 153, 255], type='lower', swap=''),
    },
    # Limbs are only drawn.
    skeleton_info={
        0: dict(link=('snout', 'neck'), id=0, color=[51, 153, 255]),
        1: dict(link=('left_ear', 'neck'), id=1, color=[0, 255, 0]),
        2: dict(link=('right_ear', 'neck'), id=2, color=[255, 128, 0]),
        3: dict(link=('neck', 'tail_base'), id=3, color=[51, 153, 255]),
        4: dict(link=('left_hip', 'tail_base'), id=4, color=[0, 255, 0]),
        5: dict(link=('right_hip', 'tail_base'), id=5, color=[255, 128, 0]),
    },
    # Weights in the training loss. They play no part in OKS.
    joint_weights=[1.0] * 7,
    # How far two labellers disagree, as a share of the root of the object's area: about 0.025
    # for a sharp point and 0.1 for a vague one. These values are made up for the example;
    # `oks-plugin sigmas A B --out FILE` measures yours and writes a file like this one.
    sigmas=[0.025, 0.04, 0.04, 0.07, 0.1, 0.1, 0.035],
)
