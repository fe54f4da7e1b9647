; The float16 conversions that LLVM calls on x86-64 where the CPU has no instruction for them.

define internal float @__extendhfsf2(half %x) nounwind noinline {
  %narrow = bitcast half %x to i16
  %bits = zext i16 %narrow to i32
  %magnitude = and i32 %bits, 32767
  %shifted = shl i32 %magnitude, 13
  %normal = add i32 %shifted, 939524096                ; (127 - 15) << 23
  %special = or i32 %shifted, 2139095040               ; all exponent bits
  %units = sitofp i32 %magnitude to float
  %scaled = fmul float %units, 0x3E70000000000000      ; 2^-24
  %subnormal = bitcast float %scaled to i32
  %is_special = icmp uge i32 %magnitude, 31744
  %is_subnormal = icmp ult i32 %magnitude, 1024
  %large = select i1 %is_special, i32 %special, i32 %normal
  %unsigned = select i1 %is_subnormal, i32 %subnormal, i32 %large
  %sign16 = and i32 %bits, 32768
  %sign = shl i32 %sign16, 16
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

define internal double @__extendhfdf2(half %x) nounwind noinline {
  %single = call float @__extendhfsf2(half %x)
  %result = fpext float %single to double
  ret double %result
}

define internal half @__truncsfhf2(float %x) nounwind noinline {
  %exact = fpext float %x to double
  %result = call half @__truncdfhf2(double %exact)
  ret half %result
}

define internal half @__truncdfhf2(double %x) nounwind noinline {
  %bits = call i16 @float16.bits(double %x)
  %result = bitcast i16 %bits to half
  ret half %result
}
