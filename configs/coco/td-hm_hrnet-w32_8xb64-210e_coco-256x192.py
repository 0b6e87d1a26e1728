_base_ = [
    'mmpose::body_2d_keypoint/topdown_heatmap/coco/td-hm_hrnet-w32_8xb64-210e_coco-256x192.py'
]

val_evaluator = dict(type='oks_plugin.OKSDiagnosisMetric')
test_evaluator = val_evaluator
default_hooks = dict(diagnosis=dict(type='oks_plugin.DiagnosisHook'))
