"""imagecodecs as a pydicom decoder plug-in, for JPEG, JPEG-LS, JPEG 2000 and RLE."""

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

PLUGIN = "pulmo"

_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),  # libjpeg-turbo: 12-bit and lossless too
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), "jpeg2k_decode"),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "jpeg2k_decode"),
    uid.RLELossless: "dicomrle_decode",
}
DECODER_DEPENDENCIES = dict.fromkeys(_CODECS, ("imagecodecs",))
_END_OF_IMAGE = b"\xff\xd9"


def is_available(syntax: str) -> bool:
    return syntax in _CODECS


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytes:
    decode = getattr(imagecodecs, _CODECS[runner.transfer_syntax])
    if runner.transfer_syntax == uid.RLELossless:
        return bytes(decode(encoded, f"<u{runner.bits_allocated // 8}"))
    if _END_OF_IMAGE not in encoded[-64:]:  # libjpeg would fill in what is missing with grey
        raise ValueError("the compressed frame stops short")
    pixels = decode(encoded)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return pixels.tobytes()


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
