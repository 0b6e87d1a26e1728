_base_ = [
    'mmpose::wholebody_2d_keypoint/topdown_heatmap/coco-wholebody/'
    'td-hm_hrnet-w32_8xb64-210e_coco-wholebody-256x192.py'
]

custom_imports = dict(imports=['oks_plugin'])
val_evaluator = dict(type='OKSDiagnosisMetric')
test_evaluator = val_evaluator
