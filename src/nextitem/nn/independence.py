"""Distance correlation (Székely, Rizzo and Bakirov, 2007), as a penalty on dependence between factors."""

import torch
from torch import Tensor

_TINY = 1e-12  # keeps the gradient of a root finite at zero


def dependence(factors: Tensor, is_member: Tensor) -> Tensor:
    """[groups] Σ_{k<k'} dCor(Z_k, Z_k') for [groups, factors, points, dim], over the [groups, points] that are members.

    It is zero for a group of one point, where dCor is undefined.
    """
    members = is_member.to(factors.dtype)
    shares = (members / members.sum(1, keepdim=True))[:, None, :, None]
    products = factors @ factors.mT
    squares = products.diagonal(dim1=2, dim2=3)[..., None]
    is_apart = 1 - torch.eye(factors.shape[2], device=factors.device)
    distances = (squares + squares.mT - 2 * products).clamp(min=_TINY).sqrt() * is_apart
    means = distances @ shares
    centred = distances - means - means.mT + shares.mT @ means
    weighted = (centred * (shares * shares.mT).sqrt()).flatten(2)
    covariances = (weighted @ weighted.mT).clamp(min=_TINY).sqrt()  # [groups, factors, factors] dCov
    deviations = covariances.diagonal(dim1=1, dim2=2).sqrt()[..., None]
    return (covariances / (deviations * deviations.mT)).triu(1).sum((1, 2)) * (members.sum(1) > 1)
