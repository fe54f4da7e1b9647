; C23's roundeven, which newlib, musl and older C libraries lack. From $WHOLE on, every value of
; the type is a whole number, so adding it rounds.

define internal $TYPE @$NAME($TYPE %x) nounwind noinline {
  %size = call $TYPE @llvm.fabs($TYPE %x)
  %raised = fadd $TYPE %size, $WHOLE
  %rounded = fsub $TYPE %raised, $WHOLE
  %signed = call $TYPE @llvm.copysign($TYPE %rounded, $TYPE %x)
  %has_fraction = fcmp olt $TYPE %size, $WHOLE
  %result = select i1 %has_fraction, $TYPE %signed, $TYPE %x
  ret $TYPE %result
}
