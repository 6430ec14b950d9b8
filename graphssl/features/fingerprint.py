"""A digest of a matrix's rows, in order, that does not depend on how they are stored."""

import hashlib

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.jit import kernel, subroutine
from graphssl.runtime.rows import Matrix, collect
from graphssl.runtime.tensors import Block, DualStep, namespace


def fingerprint(features: Matrix) -> str:
    """Equal for equal values as float32. Saved graphs hold it, so its definition is part of their format."""
    if sp.issparse(features):
        hashes = np.empty(features.shape[0], np.uint32)
        _hash_sparse(features.indptr, features.indices, features.data.astype(np.float32).view(np.uint32), hashes)
    else:
        hashes = collect(features, DualStep(_hash_array, _hash_tensor))
    return hashlib.sha256(hashes.astype("<u4").tobytes()).hexdigest()[:32]


def _hash_array(block: np.ndarray) -> np.ndarray:
    bits = np.ascontiguousarray(block, np.float32).view(np.uint32)
    hashes = np.empty(len(block), np.uint32)
    bits.flags.writeable = False
    _hash_dense(bits, hashes)
    return hashes


def _hash_tensor(block: Block) -> Block:
    """The sums of `_mix`, in 64 bits because PyTorch has no unsigned arithmetic."""
    torch = namespace(block)
    low = 2**32 - 1
    bits = block.float().contiguous().view(torch.int32).long() & low
    value = (bits ^ bits >> 16) * ((2 * torch.arange(bits.shape[1], device=bits.device) + 1) * 0x9E3779B1) & low
    return (((value ^ value >> 15) * 0x85EBCA6B & low) * (bits & low >> 1 != 0)).sum(axis=1) & low


@subroutine
def _mix(bits: int, column: int) -> np.uint32:
    """Zero for a zero of either sign, so that sparse and dense rows agree."""
    value = np.uint32(np.uint32(bits ^ (bits >> 16)) * np.uint32(np.uint32(2 * column + 1) * np.uint32(0x9E3779B1)))
    value = np.uint32(np.uint32(value ^ (value >> 15)) * np.uint32(0x85EBCA6B))
    return value if np.uint32(bits << 1) else np.uint32(0)


@kernel
def _hash_dense(bits: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(bits)):
        total = np.uint32(0)
        for column in range(bits.shape[1]):
            total = np.uint32(total + _mix(bits[row, column], column))
        hashes[row] = total


@kernel
def _hash_sparse(starts: np.ndarray, columns: np.ndarray, bits: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        hashes[row] = 0
        for entry in range(starts[row], starts[row + 1]):
            hashes[row] += _mix(bits[entry], columns[entry])
