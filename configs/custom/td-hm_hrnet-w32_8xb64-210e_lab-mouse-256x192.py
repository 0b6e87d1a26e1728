_base_ = ['../coco/td-hm_hrnet-w32_8xb64-210e_coco-256x192.py']

# Paths are relative to the folder that you run from.
data_root = 'data/lab_mouse/'
metainfo = dict(from_file='configs/_base_/datasets/lab_mouse.py')

model = dict(head=dict(out_channels=7))

shared = dict(data_root=data_root, metainfo=metainfo, data_prefix=dict(img='images/'))
train_dataloader = dict(dataset=dict(ann_file='train.json', **shared))
# Without a `bbox_file`, the model is tested on the annotated boxes.
val_dataloader = dict(dataset=dict(ann_file='val.json', bbox_file=None, **shared))
test_dataloader = val_dataloader

# The metric takes names, sigmas and mirror pairs from the dataset's metainfo.
val_evaluator = dict(
    ann_file=data_root + 'val.json',
    groups=dict(head=['snout', 'left_ear', 'right_ear']),
)
test_evaluator = val_evaluator
