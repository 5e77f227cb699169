"""Cuts boxes out of images, and pastes them back.

A box has a centre (row, column) and half sides, both [images, boxes, 2], where the image spans -1 to 1.
"""

import torch
from torch import Tensor
from torch.nn import functional

from rl_modules.perception.autoencoder import cell_centres


def crop(images: Tensor, centres: Tensor, halves: Tensor, side: int) -> Tensor:
    """[images, boxes, channels, side, side]"""
    rows, columns = (centres[..., None] + halves[..., None] * cell_centres(side, centres)).unbind(2)
    points = torch.stack(torch.broadcast_tensors(columns[..., None, :], rows[..., None]), -1)
    cut = functional.grid_sample(images, points.flatten(1, 2), padding_mode="border", align_corners=False)
    return cut.unflatten(2, (-1, side)).transpose(1, 2)


def paste(glimpses: Tensor, centres: Tensor, halves: Tensor, side: int) -> Tensor:
    """The sum of each image's glimpses in their boxes.

    Bilinear weights separate by axis, so this is two matrix products and needs no full-size image for each box.
    """
    count, boxes, channels, cells, _ = glimpses.shape
    inside = (cell_centres(side, centres) - centres[..., None]) / halves[..., None]
    weights = (1 - (inside[..., None, :] - cell_centres(cells, centres)[:, None]).abs() * (cells / 2)).relu()
    by_row, by_column = weights.unbind(2)  # [images, boxes, cells, side]
    wide = glimpses.transpose(2, 3).flatten(2, 3) @ by_column
    pasted = by_row.flatten(1, 2).mT @ wide.view(count, boxes * cells, channels * side)
    return pasted.unflatten(2, (channels, side)).transpose(1, 2)
