// What the products share. An invocation computes four rows or pixels of four channels.

#ifdef HAS_DOT_PRODUCT
// OpSDot, which older compilers of GLSL have no name for. A format of 0 is four bytes in a word.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packedDot(int a, int b, spirv_literal int format);
int dotOf(int a, int b) { return packedDot(a, b, 0); }
#else
int dotOf(int a, int b) {
  ivec4 products = unpackLevels(a) * unpackLevels(b);
  return products.x + products.y + products.z + products.w;
}
#endif

ivec4 dotOf(int a, ivec4 b) { return ivec4(dotOf(a, b.x), dotOf(a, b.y), dotOf(a, b.z), dotOf(a, b.w)); }

// For each quad of channels, its multipliers and then its biases.
layout(std430, binding = 4) readonly buffer Terms { uvec4 terms[]; };

ivec4 tile[4] = ivec4[4](ivec4(0), ivec4(0), ivec4(0), ivec4(0));

ivec4 loadFirst(ivec4 offsets) {
  ivec4 at = offsets >> 2;
  return ivec4(firstWords[at.x], firstWords[at.y], firstWords[at.z], firstWords[at.w]);
}

void accumulate(ivec4 rows, ivec4 columns) {
  tile[0] += dotOf(rows.x, columns);
  tile[1] += dotOf(rows.y, columns);
  tile[2] += dotOf(rows.z, columns);
  tile[3] += dotOf(rows.w, columns);
}

// `pixels` are the offsets of the rows, of which those beyond the end repeat the last.
void storeTile(ivec4 pixels, int quad, ivec4 correction) {
  for (int i = 0; i < 4 && (i == 0 || pixels[i] != pixels[max(i - 1, 0)]); ++i) {
    uvec4 x = multiplyAdd(tile[i] + correction, terms[2 * quad], terms[2 * quad + 1]);
    storeChannels(pixels[i], quad, finish(x));
  }
}
