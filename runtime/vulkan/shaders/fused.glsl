// a * b + c with one rounding, as the CPU has it. Vulkan's fma() may round twice, and many GPUs
// lack doubles, so this works on integers of 64 bits, kept as (low, high).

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

// |x| is significand * 2^exponent, where the significand has 24 bits.
uint takeApart(uint bits, out int exponent) {
  int field = int(bits >> 23) & 255;
  uint significand = (bits & 0x7FFFFFu) | (field > 0 ? 0x800000u : 0u);
  int spare = 23 - findMSB(significand);
  exponent = max(field, 1) - 150 - spare;
  return significand << spare;
}

float fusedExactly(float a, float b, float c) {
  uvec3 bits = floatBitsToUint(vec3(a, b, c));
  uvec3 magnitudes = bits & 0x7FFFFFFFu;
  if (any(equal(magnitudes, uvec3(0u))) || any(greaterThanEqual(magnitudes.xy, uvec2(0x7F800000u)))) {
    precise float plain = a * b + c;
    return plain;
  }
  if (magnitudes.z >= 0x7F800000u) return c;

  // Both terms go just below the top, so only one that is far smaller loses bits when aligned.
  ivec3 exponents;
  uvec2 product;
  umulExtended(takeApart(bits.x, exponents.x), takeApart(bits.y, exponents.y), product.y, product.x);
  int productExponent = exponents.x + exponents.y - 14;
  uvec2 addend = uvec2(0u, takeApart(bits.z, exponents.z) << 6);
  int exponent = max(productExponent, exponents.z - 38);
  product = shiftRightSticky(shiftLeft(product, 14), exponent - productExponent);
  addend = shiftRightSticky(addend, exponent - (exponents.z - 38));

  bool productLeads = product.y > addend.y || (product.y == addend.y && product.x > addend.x);
  uvec2 sum = productLeads ? product : addend;
  uvec2 other = productLeads ? addend : product;
  uint carry;
  if (((bits.x ^ bits.y ^ bits.z) >> 31) == 0u) {
    sum.x = uaddCarry(sum.x, other.x, carry);
    sum.y += other.y + carry;
  } else {
    sum.x = usubBorrow(sum.x, other.x, carry);
    sum.y -= other.y + carry;
  }
  if (sum == uvec2(0u)) return 0.0;

  int spare = 62 - (sum.y != 0u ? 32 + findMSB(sum.y) : findMSB(sum.x));
  exponent -= spare;
  int dropped = max(39, -149 - exponent);
  uint quarters = shiftRightSticky(shiftLeft(sum, spare), dropped - 2).x;
  uint significand = (quarters + 1u + ((quarters >> 2) & 1u)) >> 2;
  // The significand's leading bit carries into the exponent.
  uint magnitude = (uint(min(exponent + dropped + 149, 255)) << 23) + significand;
  uint sign = (productLeads ? bits.x ^ bits.y : bits.z) & 0x80000000u;
  return uintBitsToFloat(sign | min(magnitude, 0x7F800000u));
}
