#include <numbers>

#include "importers/aten/complex.h"
#include "importers/aten/indices.h"

namespace q8c::importer {
namespace {

/// The last two are hfft and ihfft.
enum class Spectral : uint8_t { Forward, Inverse, Real, InverseReal, Hermitian, InverseHermitian };
/// What a transform divides by, in PyTorch's numbering.
enum class Divisor : uint8_t { One, RootOfLength, Length };

/// Cuts an axis short, or pads it with zeros.
Value withLength(const Value& z, int64_t axis, const Size& length) {
  if (z.size(axis) == length) return z;
  const Size kept = min(z.size(axis), length);
  return byParts(z, [&](const Value& x) {
    return padAxis(slice(x, axis, 0, kept), axis, 0, length - kept, 0);
  });
}

Value transformAxis(const Value& z, int64_t axis, FftKind kind) {
  if (z.error()) return z;
  const int64_t last = z.rank() - 1;
  const Value signals = kind == FftKind::Real ? z : asPairs(z);
  return fromPairs(moveAxis(emit(FftOp{kind}, {moveAxis(signals, axis, last)}), last, axis));
}

/// The real signal of which z has the first half of the bins.
Value inverseOfHalf(const Value& z, int64_t axis, const Size& length) {
  const Value half = withLength(z, axis, floorDiv(length, 2) + 1);
  const Size mirrored = floorDiv(length - 1, 2);
  const Value upper = conjugate(
      byParts(half, [&](const Value& x) { return slice(x, axis, mirrored, mirrored, -1); }));
  const Value whole = byParts(half, upper, [&](const Value& a, const Value& b) {
    return concat({a, b}, axis);
  });
  return transformAxis(whole, axis, FftKind::Inverse).real();
}

Value divided(const Value& z, const Size& length, Divisor divisor) {
  if (z.error() || divisor == Divisor::One) return z;
  const Value count = z.builder()->convert(length, DType::Float32);
  const Value by = divisor == Divisor::Length ? count : unary(UnaryFn::Sqrt, count);
  return byParts(z, [&](const Value& x) { return div(x, by); });
}

/// `lengths` are those of the signal along the axes, the last of which is the halved one.
Value transformed(Value z, Spectral kind, const Ints& axes, const Shape& lengths, Divisor divisor) {
  if (axes.empty() || z.rank() == 0) return makeError("there is no axis to transform");
  const bool fromReal = kind == Spectral::Real || kind == Spectral::InverseHermitian;
  const bool toReal = kind == Spectral::InverseReal || kind == Spectral::Hermitian;
  if (fromReal && z.isComplex()) return makeError("expected a real tensor");
  z = kind == Spectral::Hermitian ? conjugate(toFloat(z)) : toFloat(z);
  if (fromReal)
    z = transformAxis(withLength(z, axes.back(), lengths.back()), axes.back(), FftKind::Real);
  const FftKind others =
      kind == Spectral::Forward || fromReal ? FftKind::Forward : FftKind::Inverse;
  for (size_t i = 0; i < axes.size() - (fromReal || toReal ? 1 : 0); ++i)
    z = transformAxis(withLength(z, axes[i], lengths[i]), axes[i], others);
  if (toReal) z = inverseOfHalf(z, axes.back(), lengths.back());
  return divided(kind == Spectral::InverseHermitian ? conjugate(z) : z, elementCount(lengths),
                 divisor);
}

Result<Divisor> divisorOf(const Args& args, bool isForward) {
  const std::string norm = args.has("norm") ? args.text("norm") : "backward";
  if (norm == "ortho") return Divisor::RootOfLength;
  if (norm != "forward" && norm != "backward") return makeError("there is no norm '{}'", norm);
  return (norm == "forward") == isForward ? Divisor::Length : Divisor::One;
}

template <Spectral Kind>
Value lowerFft(const Args& args) {
  using enum Spectral;
  const Value& z = args.self();
  const bool hasOneAxis = args.takes("n");
  Shape lengths = !hasOneAxis ? args.sizes("s") : args.has("n") ? Shape{args.size("n")} : Shape();
  Ints dims = hasOneAxis ? Ints{args.integer("dim")} : args.integers("dim");
  const int64_t trailing = lengths.empty() ? z.rank() : std::ssize(lengths);
  for (int64_t axis = -trailing; axis < 0 && !args.has("dim"); ++axis) dims.push_back(axis);
  const Ints axes = Q8C_TRY(axesOf(dims, z.rank()));
  if (lengths.empty()) lengths.resize(axes.size(), -1);
  if (lengths.size() != axes.size()) return makeError("expected a length for each dim");
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool isHalf = (Kind == InverseReal || Kind == Hermitian) && i + 1 == axes.size();
    if (lengths[i] == -1) lengths[i] = isHalf ? (z.size(axes[i]) - 1) * 2 : z.size(axes[i]);
  }
  return transformed(
      z, Kind, axes, lengths,
      Q8C_TRY(divisorOf(args, Kind == Forward || Kind == Real || Kind == Hermitian)));
}

/// _fft_c2c, _fft_r2c and _fft_c2r, which are what the others decompose to.
Value lowerPlainFft(const Args& args) {
  const Ints axes = Q8C_TRY(axesOf(args.integers("dim"), args.self().rank()));
  const int64_t divisor = args.integer("normalization");
  if (axes.empty() || divisor < 0 || divisor > 2)
    return makeError("expected a dim, and a normalization from 0 to 2");
  Shape lengths;
  for (const int64_t axis : axes) lengths.push_back(args.self().size(axis));
  Spectral kind =
      args.takes("forward") && !args.flag("forward") ? Spectral::Inverse : Spectral::Forward;
  if (args.takes("onesided") && args.flag("onesided")) kind = Spectral::Real;
  if (args.takes("last_dim_size"))
    std::tie(kind, lengths.back()) = std::pair(Spectral::InverseReal, args.size("last_dim_size"));
  return transformed(args.self(), kind, axes, lengths, static_cast<Divisor>(divisor));
}

template <bool Inverts>
Value lowerShift(const Args& args) {
  Value x = args.self();
  for (const int64_t axis :
       args.has("dim") ? Q8C_TRY(axesOf(args.integers("dim"), x.rank())) : allAxes(x.rank())) {
    const Size first = floorDiv(x.size(axis) + (Inverts ? 0 : 1), 2);
    x = concat({slice(x, axis, first, x.size(axis) - first), slice(x, axis, 0, first)}, axis);
  }
  return x;
}

template <bool IsHalf>
Value lowerFrequencies(const Args& args) {
  const Size length = args.size("n");
  Value bins = iota(args.builder(), IsHalf ? floorDiv(length, 2) + 1 : length);
  if (!IsHalf) {
    const Value negative = sub(bins, length);
    bins = where(less(bins, floorDiv(length + 1, 2)), bins, negative);
  }
  return div(bins, mul(args["n"], args["d"]));
}

enum class Taper : uint8_t { Hann, Hamming, Blackman, Bartlett };

template <Taper Kind>
Value lowerWindow(const Args& args) {
  const Size length = args.size("window_length");
  if (length == 1) return full(args.builder(), {1}, 1, DType::Float32);
  const bool isPeriodic = !args.takes("periodic") || args.flag("periodic");
  const Value turn = div(iota(args.builder(), length), length - (isPeriodic ? 0 : 1));
  const auto wave = [&](double turns, double height) {
    return mul(unary(UnaryFn::Cos, mul(turn, 2 * std::numbers::pi * turns)), height);
  };
  if (Kind == Taper::Bartlett) return sub(1.0, unary(UnaryFn::Abs, sub(mul(turn, 2.0), 1.0)));
  if (Kind == Taper::Hann) return sub(0.5, wave(1, 0.5));
  if (Kind == Taper::Hamming)
    return sub(args.takes("alpha") ? args.real("alpha") : 0.54,
               wave(1, args.takes("beta") ? args.real("beta") : 0.46));
  const Value first = sub(0.42, wave(1, 0.5));
  return add(first, wave(2, 0.08));
}

/// The frames of a short-time transform.
struct Framing {
  static Result<Framing> of(const Args& args) {
    const Size length = args.size("n_fft");
    const int64_t hop = args.has("hop_length") ? args.integer("hop_length") : length.value() / 4;
    const Size taps = args.has("win_length") ? args.size("win_length") : length;
    if (hop < 1 || provablyLess(length, taps))
      return makeError("expected a positive hop, and a window of at most n_fft");
    const Value window =
        args.has("window") ? args["window"] : full(args.builder(), {taps}, 1, DType::Float32);
    const Size before = floorDiv(length - taps, 2);
    return Framing{length, hop, byParts(window, [&](const Value& x) {
                     return padAxis(x, 0, before, length - taps - before, 0);
                   })};
  }

  /// Of the samples [frames, length] in the signal.
  [[nodiscard]] Value positions(const Size& frames) const {
    return windowIndices(*window.builder(), frames, length, hop, 1);
  }

  Size length;
  int64_t hop;
  Value window;
};

Value lowerStft(const Args& args) {
  const Value& signal = args.self();
  const Framing framing = Q8C_TRY(Framing::of(args));
  if (framing.window.error()) return framing.window;
  const int64_t last = signal.rank() - 1;
  if (last < 0) return makeError("the signal has no axes");
  // Frames then count by the window's length, which lies at the start of each.
  const bool isAligned =
      args.has("align_to_window") && args.flag("align_to_window") && args.has("win_length");
  const Size margin = isAligned ? floorDiv(framing.length - args.size("win_length"), 2) : 0;
  const Size frames =
      floorDiv(signal.size(last) - (isAligned ? args.size("win_length") : framing.length),
               framing.hop) +
      1;
  const Value positions = framing.positions(frames);
  const Value windowed =
      complexProduct(byParts(signal,
                             [&](const Value& x) {
                               return gather(padAxis(x, last, margin, margin, 0), last, positions);
                             }),
                     framing.window);
  const bool isHalf = args.has("onesided") ? args.flag("onesided") : !windowed.isComplex();
  const Value bins =
      transformed(windowed, isHalf ? Spectral::Real : Spectral::Forward, {last + 1},
                  {framing.length}, args.flag("normalized") ? Divisor::RootOfLength : Divisor::One);
  const Value result = byParts(bins, [&](const Value& x) { return transpose(x, last, last + 1); });
  const bool staysComplex =
      args.has("return_complex") ? args.flag("return_complex") : windowed.isComplex();
  return staysComplex ? result : asPairs(result);
}

/// Sums frames [..., frames, length] where they overlap.
Value overlapped(const Value& frames, const Framing& framing) {
  if (frames.error()) return frames;
  const int64_t axis = frames.rank() - 2;
  Shape shape = frames.shape();
  shape.pop_back();
  shape.back() = (frames.size(axis) - 1) * framing.hop + framing.length;
  const Value zeros = full(*frames.builder(), shape, 0, DType::Float32);
  const Value all = positionsOf(zeros);
  return scatter(ScatterFn::Add, zeros, gather(all, axis, framing.positions(frames.size(axis))),
                 frames);
}

Value lowerIstft(const Args& args) {
  const Value& bins = args.self();
  const Framing framing = Q8C_TRY(Framing::of(args));
  if (framing.window.error()) return framing.window;
  const int64_t axis = bins.rank() - 2;
  if (axis < 0) return makeError("expected an axis of bins and one of frames");
  const bool isHalf =
      args.has("onesided") ? args.flag("onesided") : bins.size(axis) != framing.length;
  Value frames = transformed(
      byParts(bins, [&](const Value& x) { return transpose(x, axis, axis + 1); }),
      args.flag("return_complex") && !isHalf ? Spectral::Inverse : Spectral::InverseReal,
      {axis + 1}, {framing.length},
      args.flag("normalized") ? Divisor::RootOfLength : Divisor::Length);
  frames = complexProduct(frames, framing.window);
  const Value sums = byParts(frames, [&](const Value& x) { return overlapped(x, framing); });
  Value weights =
      overlapped(expand(square(framing.window), {bins.size(-1), framing.length}), framing);
  if (weights.error()) return weights;
  const Size start = args.flag("center") ? floorDiv(framing.length, 2) : 0;
  const Size wanted = args.has("length") ? args.size("length") : weights.size(0) - start * 2;
  const Size count = min(wanted, weights.size(0) - start);
  const Value envelope = slice(weights, 0, start, count);
  Q8C_TRY(args.builder().check(lessEqual(1e-11, envelope),
                               "the windows leave a sample out, so istft has no answer"));
  return withLength(
      byParts(sums, [&](const Value& x) { return div(slice(x, axis, start, count), envelope); }),
      axis, wanted);
}

using enum Spectral;

constexpr OpEntry kSpectrumOps[] = {
    OpEntry::ofComplex("fft_fft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
                       lowerFft<Spectral::Forward>),
    OpEntry::ofComplex(
        "fft_fft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
        lowerFft<Spectral::Forward>),
    OpEntry::ofComplex(
        "fft_fftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
        lowerFft<Spectral::Forward>),
    OpEntry::ofComplex(
        "fft_ifft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
        lowerFft<Spectral::Inverse>),
    OpEntry::ofComplex(
        "fft_ifft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
        lowerFft<Spectral::Inverse>),
    OpEntry::ofComplex(
        "fft_ifftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
        lowerFft<Spectral::Inverse>),
    OpEntry::ofComplex(
        "fft_rfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
        lowerFft<Spectral::Real>),
    OpEntry::ofComplex(
        "fft_rfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
        lowerFft<Spectral::Real>),
    OpEntry::ofComplex(
        "fft_rfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
        lowerFft<Spectral::Real>),
    OpEntry::ofComplex(
        "fft_irfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
        lowerFft<Spectral::InverseReal>),
    OpEntry::ofComplex(
        "fft_irfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
        lowerFft<Spectral::InverseReal>),
    OpEntry::ofComplex(
        "fft_irfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
        lowerFft<Spectral::InverseReal>),
    OpEntry::ofComplex(
        "fft_hfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
        lowerFft<Spectral::Hermitian>),
    OpEntry::ofComplex(
        "fft_ihfft(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
        lowerFft<Spectral::InverseHermitian>),
    OpEntry::ofComplex(
        "fft_hfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
        lowerFft<Spectral::Hermitian>),
    OpEntry::ofComplex(
        "fft_hfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
        lowerFft<Spectral::Hermitian>),
    OpEntry::ofComplex(
        "fft_ihfft2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor",
        lowerFft<Spectral::InverseHermitian>),
    OpEntry::ofComplex(
        "fft_ihfftn(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor",
        lowerFft<Spectral::InverseHermitian>),
    OpEntry::ofComplex(
        "_fft_c2c(Tensor self, int[] dim, int normalization, bool forward) -> Tensor",
        lowerPlainFft),
    OpEntry::ofComplex(
        "_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided) -> Tensor",
        lowerPlainFft),
    OpEntry::ofComplex(
        "_fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size) -> Tensor",
        lowerPlainFft),
    {"fft_fftshift(Tensor self, int[1]? dim=None) -> Tensor", lowerShift<false>},
    {"fft_ifftshift(Tensor self, int[1]? dim=None) -> Tensor", lowerShift<true>},
    {"fft_fftfreq(int n, float d=1.0, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     lowerFrequencies<false>},
    {"fft_rfftfreq(int n, float d=1.0, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     lowerFrequencies<true>},
    {"hann_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Hann>},
    {"hann_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Hann>},
    {"hamming_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Hamming>},
    {"hamming_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Hamming>},
    {"hamming_window.periodic_alpha(int window_length, bool periodic, float alpha, *, ScalarType? "
     "dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Hamming>},
    {"hamming_window.periodic_alpha_beta(int window_length, bool periodic, float alpha, float "
     "beta, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? "
     "pin_memory=None) -> Tensor",
     lowerWindow<Taper::Hamming>},
    {"blackman_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Blackman>},
    {"blackman_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Blackman>},
    {"bartlett_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Bartlett>},
    {"bartlett_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     lowerWindow<Taper::Bartlett>},
    OpEntry::ofComplex("stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, "
                       "Tensor? window=None, bool normalized=False, bool? onesided=None, bool? "
                       "return_complex=None, bool? align_to_window=None) -> Tensor",
                       lowerStft),
    OpEntry::ofComplex("istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, "
                       "Tensor? window=None, bool center=True, bool normalized=False, bool? "
                       "onesided=None, int? length=None, bool return_complex=False) -> Tensor",
                       lowerIstft),
};

}  // namespace

OpTable spectrumOps() { return kSpectrumOps; }

}  // namespace q8c::importer
