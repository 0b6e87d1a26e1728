"""A 2.4 MB HRNet on the synthetic scenes that `tools/draw_scenes.py` draws."""

_base_ = ['mmpose::_base_/default_runtime.py']

custom_imports = dict(imports=['oks_plugin'])
data_root = 'data/synthetic/'
codec = dict(type='UDPHeatmap', input_size=(96, 128), heatmap_size=(24, 32), sigma=1.5)

widths = (16, 32, 64, 96)
stages = {
    f'stage{count}': dict(
        num_modules=1,
        num_branches=count,
        block='BASIC' if count > 1 else 'BOTTLENECK',
        num_blocks=(1,) * count,
        num_channels=widths[:count],
    )
    for count in (1, 2, 3, 4)
}
model = dict(
    type='TopdownPoseEstimator',
    data_preprocessor=dict(type='PoseDataPreprocessor', mean=[128] * 3, std=[64] * 3),
    backbone=dict(type='HRNet', in_channels=3, extra=stages),
    head=dict(
        type='HeatmapHead',
        in_channels=widths[0],
        out_channels=17,
        deconv_out_channels=None,
        conv_out_channels=(48,),
        conv_kernel_sizes=(1,),
        loss=dict(type='KeypointMSELoss', use_target_weight=True),
        decoder=codec,
    ),
    test_cfg=dict(flip_test=False),
)

load = [dict(type='LoadImage'), dict(type='GetBBoxCenterScale')]
crop = dict(type='TopdownAffine', input_size=codec['input_size'], use_udp=True)
train_dataloader = dict(
    batch_size=32,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='CocoDataset',
        data_root=data_root + 'train/',
        ann_file='annotations.json',
        data_prefix=dict(img='images/'),
        pipeline=[
            *load,
            dict(type='RandomBBoxTransform', scale_factor=(0.8, 1.2), rotate_factor=20),
            crop,
            dict(type='GenerateTarget', encoder=codec),
            dict(type='PackPoseInputs'),
        ],
    ),
)
val_dataloader = dict(
    batch_size=32,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    dataset=dict(
        type='CocoDataset',
        data_root=data_root + 'val/',
        ann_file='annotations.json',
        bbox_file=data_root + 'val/boxes.json',
        data_prefix=dict(img='images/'),
        test_mode=True,
        pipeline=[*load, crop, dict(type='PackPoseInputs')],
    ),
)
test_dataloader = val_dataloader

val_evaluator = dict(type='OKSDiagnosisMetric', ann_file=data_root + 'val/annotations.json')
test_evaluator = val_evaluator

randomness = dict(seed=0)
train_cfg = dict(max_epochs=10, val_interval=1)
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=4e-3, weight_decay=0.01))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, end=100, by_epoch=False),
    dict(type='CosineAnnealingLR', eta_min=2e-5, convert_to_iter_based=True),
]
default_hooks = dict(
    checkpoint=dict(save_best='coco/AP', rule='greater'), diagnosis=dict(type='DiagnosisHook')
)
