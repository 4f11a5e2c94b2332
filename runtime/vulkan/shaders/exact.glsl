// Float arithmetic as the CPU has it, computed in integers on the floats' bits. Vulkan lets a device
// round in either direction, round twice in fma(), flush subnormals, and assume that nothing is
// infinite or NaN. Its float controls forbid most of that, but they are optional: MoltenVK cannot
// choose a rounding. Many GPUs lack integers of 64 bits too, so those are kept as (low, high).

const uint kSign = 0x80000000u;
const uint kMagnitude = 0x7FFFFFFFu;
const uint kOne = 0x3F800000u;
const uint kInfinity = 0x7F800000u;
const uint kNaN = 0x7FC00000u;

uvec2 shiftLeft(uvec2 x, int count) {
  if (count >= 32) return uvec2(0u, x.x << (count - 32));
  return count == 0 ? x : uvec2(x.x << count, (x.y << count) | (x.x >> (32 - count)));
}

// The lowest bit tells whether anything was shifted out.
uvec2 shiftRightSticky(uvec2 x, int count) {
  if (count == 0) return x;
  uvec2 kept = uvec2(0u);
  if (count < 32) {
    kept = uvec2((x.x >> count) | (x.y << (32 - count)), x.y >> count);
  } else if (count < 64) {
    kept = uvec2(x.y >> (count - 32), 0u);
  }
  return uvec2(kept.x | uint(shiftLeft(kept, min(count, 63)) != x), kept.y);
}

// |x| is significand * 2^exponent, where the significand has 24 bits unless it is zero.
uint takeApart(uint x, out int exponent) {
  int field = int(x >> 23) & 255;
  uint significand = (x & 0x7FFFFFu) | (field > 0 ? 0x800000u : 0u);
  int spare = 23 - findMSB(significand);
  exponent = max(field, 1) - 150 - spare;
  return significand << spare;
}

// The float nearest to digits * 2^exponent. The digits start at bit 30, and the last is sticky.
uint nearestFloat(uint digits, int exponent) {
  int dropped = max(7, -149 - exponent);
  int shift = min(dropped - 2, 31);
  uint quarters = (digits >> shift) | uint(((digits >> shift) << shift) != digits);
  uint significand = (quarters + 1u + ((quarters >> 2) & 1u)) >> 2;
  // The significand's leading bit carries into the exponent.
  return min((uint(min(exponent + dropped + 149, 255)) << 23) + significand, kInfinity);
}

// A number of up to 24 digits converts exactly on any device, so this rounds to those first.
uvec4 floatOf(ivec4 n) {
  uvec4 magnitude = uvec4(abs(n));
  ivec4 dropped = max(findMSB(magnitude) - 23, 0);
  uvec4 mask = (uvec4(1u) << dropped) - 1u;
  uvec4 digits = (magnitude + (mask >> 1) + ((magnitude >> dropped) & mask & 1u)) >> dropped;
  return (floatBitsToUint(vec4(ivec4(digits))) + (uvec4(dropped) << 23)) | (uvec4(n) & kSign);
}

// False unless a factor is zero, infinite or NaN.
bool multiplySpecial(uint a, uint b, out uint product) {
  uint least = min(a & kMagnitude, b & kMagnitude);
  uint most = max(a & kMagnitude, b & kMagnitude);
  uint magnitude = most < kInfinity ? 0u : most == kInfinity && least != 0u ? kInfinity : kNaN;
  product = ((a ^ b) & kSign) | magnitude;
  return least == 0u || most >= kInfinity;
}

uint multiplyExactly(uint a, uint b) {
  uint special;
  if (multiplySpecial(a, b, special)) return special;
  ivec2 exponents;
  uvec2 product;
  umulExtended(takeApart(a, exponents.x) << 8, takeApart(b, exponents.y) << 7, product.y, product.x);
  int spare = int(product.y < 0x40000000u);
  uint digits = (product.y << spare) | uint(product.x != 0u);
  return ((a ^ b) & kSign) | nearestFloat(digits, exponents.x + exponents.y + 17 - spare);
}

// a * b + c with one rounding.
uint fusedExactly(uint a, uint b, uint c) {
  uint special;
  if (multiplySpecial(a, b, special)) {
    if ((special & kMagnitude) == 0u) return (c & kMagnitude) == 0u ? special & c : c;
    return (c & kMagnitude) > kInfinity || (special ^ c) == kSign ? kNaN : special;
  }
  if ((c & kMagnitude) >= kInfinity) return c;

  // Both terms go just below the top, so only one that is far smaller loses bits when aligned.
  ivec3 exponents;
  uvec2 product;
  umulExtended(takeApart(a, exponents.x), takeApart(b, exponents.y), product.y, product.x);
  int productExponent = exponents.x + exponents.y - 14;
  uvec2 addend = uvec2(0u, takeApart(c, exponents.z) << 6);
  int exponent = max(productExponent, exponents.z - 38);
  product = shiftRightSticky(shiftLeft(product, 14), exponent - productExponent);
  addend = shiftRightSticky(addend, exponent - (exponents.z - 38));

  bool productLeads = product.y > addend.y || (product.y == addend.y && product.x > addend.x);
  uvec2 sum = productLeads ? product : addend;
  uvec2 other = productLeads ? addend : product;
  uint carry;
  if (((a ^ b ^ c) & kSign) == 0u) {
    sum.x = uaddCarry(sum.x, other.x, carry);
    sum.y += other.y + carry;
  } else {
    sum.x = usubBorrow(sum.x, other.x, carry);
    sum.y -= other.y + carry;
  }
  if (sum == uvec2(0u)) return 0u;

  int spare = 62 - (sum.y != 0u ? 32 + findMSB(sum.y) : findMSB(sum.x));
  sum = shiftLeft(sum, spare);
  uint sign = (productLeads ? a ^ b : c) & kSign;
  return sign | nearestFloat(sum.y | uint(sum.x != 0u), exponent - spare + 32);
}

uvec4 multiplyExactly(uvec4 a, uint b) {
  return uvec4(multiplyExactly(a.x, b), multiplyExactly(a.y, b), multiplyExactly(a.z, b),
               multiplyExactly(a.w, b));
}

uvec4 fusedExactly(uvec4 a, uvec4 b, uvec4 c) {
  return uvec4(fusedExactly(a.x, b.x, c.x), fusedExactly(a.y, b.y, c.y), fusedExactly(a.z, b.z, c.z),
               fusedExactly(a.w, b.w, c.w));
}

// For small numbers. A driver's roundEven() may follow the device's rounding, as lavapipe's does,
// but cutting a fraction off and subtracting it are exact.
ivec4 nearestInteger(uvec4 x) {
  vec4 magnitude = uintBitsToFloat(x & kMagnitude);
  ivec4 whole = ivec4(magnitude);
  precise vec4 fraction = magnitude - vec4(whole);
  whole += ivec4(greaterThan(fraction, vec4(0.5))) | (ivec4(equal(fraction, vec4(0.5))) & whole);
  return mix(whole, -whole, greaterThanEqual(x, uvec4(kSign)));
}

// Integers that compare as the floats do, NaN aside.
ivec4 rankOf(uvec4 x) {
  ivec4 magnitude = ivec4(x & kMagnitude);
  return mix(magnitude, -magnitude, greaterThanEqual(x, uvec4(kSign)));
}
