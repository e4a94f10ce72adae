"""Which head and optimizer settings suit an encoder."""

from dataclasses import replace

from napari_weakstil.errors import ModelError
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import load_model
from napari_weakstil.model.spec import HeadKind
from napari_weakstil.training.fit_head import (
    IMAGENET_STEP_RULE,
    IN_DOMAIN_STEP_RULE,
    Protocol,
    StepRule,
)


def default_step_rule(encoder: Encoder | None) -> StepRule:
    is_imagenet = encoder and encoder.spec.name == "imagenet-resnet18"
    return IMAGENET_STEP_RULE if is_imagenet else IN_DOMAIN_STEP_RULE


def protocol_for(encoder: Encoder | None, head: HeadKind | None) -> Protocol:
    """The paper's, except that an encoder that measures stroma is gated by it.

    That head begins as the bundled one, which has seen no user's slide.
    """
    measures_stroma = bool(encoder and encoder.spec.counts_nuclei)
    if head is HeadKind.STROMA and not measures_stroma:
        raise ModelError("Only the bundled encoder measures stroma. Choose --head gated.")
    protocol = Protocol(head or (HeadKind.STROMA if measures_stroma else HeadKind.LINEAR))
    if protocol.head is HeadKind.STROMA:
        return replace(protocol, start=load_model().head)
    return protocol
