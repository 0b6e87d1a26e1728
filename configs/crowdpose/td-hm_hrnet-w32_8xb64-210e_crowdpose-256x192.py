_base_ = [
    'mmpose::body_2d_keypoint/topdown_heatmap/crowdpose/td-hm_hrnet-w32_8xb64-210e_crowdpose-256x192.py'
]

custom_imports = dict(imports=['oks_plugin'])
val_evaluator = dict(type='OKSDiagnosisMetric')
test_evaluator = val_evaluator
