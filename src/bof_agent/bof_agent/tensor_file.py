"""Policy files and checkpoints: safetensors, with a validated description in the header."""

import json
from collections.abc import Mapping
from typing import TypeVar

import safetensors.torch
from pydantic import BaseModel
from safetensors import SafetensorError
from torch import Tensor

from bof_core import yamlfile
from bof_core.errors import BofError

M = TypeVar("M", bound=BaseModel)


def dump(kind: str, description: BaseModel, tensors: Mapping[str, Tensor]) -> bytes:
    _check_finite(tensors, f"the {kind} is not saved")
    copies = {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {kind: description.model_dump_json()})


def parse(kind: str, model: type[M], content: bytes, source: str) -> tuple[M, dict[str, Tensor]]:
    try:
        tensors = safetensors.torch.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        description = header["__metadata__"][kind]
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise BofError(f"{source} is not a {kind} file, or is damaged") from error
    _check_finite(tensors, source)
    return yamlfile.from_json(description, model, source), tensors


def restore(live: Mapping[str, Tensor], stored: Mapping[str, Tensor], source: str) -> None:
    """Copies all of the stored tensors into the live ones, or none."""
    if {name: t.shape for name, t in live.items()} != {name: t.shape for name, t in stored.items()}:
        raise BofError(f"{source} holds networks of another shape than this version builds")
    for name, tensor in live.items():
        tensor.copy_(stored[name])


def _check_finite(tensors: Mapping[str, Tensor], context: str) -> None:
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and not tensor.sum().isfinite():
            raise BofError(f"{context}: '{name}' is not finite")
