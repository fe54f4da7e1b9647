/* A BNN-PYNQ overlay, written by tenfold. */

#ifndef __LAYER_CONFIG_H_
#define __LAYER_CONFIG_H_

#define TENFOLD_IMAGE_SHAPE {2, 4}

#define L0_MW 8
#define L0_MH 4
#define L0_SIMD 8
#define L0_PE 1
#define L0_WMEM 4
#define L0_TMEM 4
#define L0_WPI 1
#define L0_API 1
#define L0_WPF 0
#define L0_APF 0

#define L1_MW 4
#define L1_MH 3
#define L1_SIMD 4
#define L1_PE 1
#define L1_WMEM 3
#define L1_TMEM 3
#define L1_WPI 1
#define L1_API 16
#define L1_WPF 0
#define L1_APF 0

#endif
