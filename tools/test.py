"""MMPose's `tools/test.py`, with all of its flags, made to run on today's pip stack."""

import mmpose_script

if __name__ == '__main__':
    mmpose_script.run('test.py')
