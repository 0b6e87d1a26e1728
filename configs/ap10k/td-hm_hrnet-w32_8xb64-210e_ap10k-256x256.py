_base_ = [
    'mmpose::animal_2d_keypoint/topdown_heatmap/ap10k/td-hm_hrnet-w32_8xb64-210e_ap10k-256x256.py'
]

val_evaluator = dict(type='oks_plugin.OKSDiagnosisMetric')
test_evaluator = val_evaluator
default_hooks = dict(diagnosis=dict(type='oks_plugin.DiagnosisHook'))
