_base_ = [
    'mmpose::animal_2d_keypoint/topdown_heatmap/ap10k/td-hm_hrnet-w32_8xb64-210e_ap10k-256x256.py'
]

custom_imports = dict(imports=['oks_plugin'])
val_evaluator = dict(type='OKSDiagnosisMetric')
test_evaluator = val_evaluator
