"""Spoken sentences for the speech models, from the synthesizer espeak-ng."""

import io
import shutil
import subprocess
import wave

import numpy as np
import torch
from numpy.typing import NDArray

RATE = 16000
VOICES = ("en-us", "en-gb", "en-us+f3", "en-gb-x-rp+m3")


def speak(text: str, index: int) -> NDArray[np.float32]:
    """Mono samples at 16 kHz. `index` chooses the voice and its pace."""
    if shutil.which("espeak-ng") is None:
        raise SystemExit("the speech models need espeak-ng")
    voice, pace = VOICES[index % len(VOICES)], str(140 + 10 * (index % 3))
    command = ["espeak-ng", "--stdout", "--stdin", "-v", voice, "-s", pace]
    sound = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(sound)) as clip:
        samples = np.frombuffer(clip.readframes(len(sound)), np.int16) / np.float32(1 << 15)
        count = len(samples) * RATE // clip.getframerate()
    spectrum = torch.fft.rfft(torch.from_numpy(samples), norm="forward")
    resampled: NDArray[np.float32] = torch.fft.irfft(spectrum, count, norm="forward").numpy()
    return resampled


def edit_distance(a: list[int], b: list[int]) -> int:
    row = list(range(len(b) + 1))
    for x in a:
        above, row = row, [row[0] + 1]
        for index, y in enumerate(b):
            row.append(min(above[index] + (x != y), above[index + 1] + 1, row[-1] + 1))
    return row[-1]
