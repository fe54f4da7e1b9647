; The one float16 conversion of Arm's run-time ABI that libgcc lacks. Its argument is in core
; registers under the hard-float ABI too.

define internal arm_aapcscc zeroext i16 @__aeabi_d2h(double %x) nounwind noinline {
  %bits = call i16 @float16.bits(double %x)
  ret i16 %bits
}
