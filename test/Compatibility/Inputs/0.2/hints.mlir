func.func @hints(%x: tensor<8x1024xbf16>) -> (tensor<8x1024xbf16>, tensor<8x1024xbf16>) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6
      {norm.schedule = #norm.row<lanes = 8, vectors = 4, threads = 32, evict = true, fence = false, compact = true, occupancy = 2>}
      : (tensor<8x1024xbf16>) -> (tensor<8x1024xbf16>, tensor<8xf32>)
  %z:2 = norm.rms_norm %x axes = [0] epsilon = 1.0e-6
      {norm.schedule = #norm.slab<lanes = 8, vectors = 4, threads = 16, rows = 2, evict = false, fence = true, compact = false, occupancy = 0>}
      : (tensor<8x1024xbf16>) -> (tensor<8x1024xbf16>, tensor<1024xf32>)
  return %y#0, %z#0 : tensor<8x1024xbf16>, tensor<8x1024xbf16>
}
