"""Keeps only the weights of a checkpoint, as in the demo's."""

import argparse

import stack_compat

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('output')
    args = parser.parse_args()

    stack_compat.enable()
    import torch

    weights = torch.load(args.checkpoint, map_location='cpu')['state_dict']
    torch.save({'state_dict': dict(weights)}, args.output)
