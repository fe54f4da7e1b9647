; The bits of the float16 that is nearest to a double. Ties go to even.
define internal i16 @float16.bits(double %x) nounwind noinline {
  %bits = bitcast double %x to i64
  %magnitude = and i64 %bits, u0x7FFFFFFFFFFFFFFF
  %absolute = bitcast i64 %magnitude to double

  ; Normal: drop 42 bits of the fraction. A carry moves into the exponent, up to infinity.
  %kept = lshr i64 %magnitude, 42
  %odd = and i64 %kept, 1
  %almost_half = add i64 %magnitude, u0x1FFFFFFFFFF
  %rounded = add i64 %almost_half, %odd
  %shifted = lshr i64 %rounded, 42
  %rebiased = sub i64 %shifted, 1032192                ; (1023 - 15) << 10
  %overflows = icmp sgt i64 %rebiased, 31744
  %normal = select i1 %overflows, i64 31744, i64 %rebiased

  ; Subnormal: next to 2^28 a double's last bit is worth 2^-24, so the addition rounds.
  %sum = fadd double %absolute, 0x41B0000000000000
  %sum_bits = bitcast double %sum to i64
  %subnormal = and i64 %sum_bits, 2047

  %payload = and i64 %kept, 1023
  %nan = or i64 %payload, 32256
  %is_subnormal = fcmp olt double %absolute, 0x3F10000000000000   ; 2^-14
  %is_nan = fcmp uno double %x, %x
  %number = select i1 %is_subnormal, i64 %subnormal, i64 %normal
  %unsigned = select i1 %is_nan, i64 %nan, i64 %number
  %top = lshr i64 %bits, 48
  %sign = and i64 %top, 32768
  %signed = or i64 %unsigned, %sign
  %narrow = trunc i64 %signed to i16
  ret i16 %narrow
}
