// tenfold IR, version 1
builtin.module {
  func.func @ops(%b: vector<3xi8>, %i: vector<3xi32>, %f: vector<3xf32>, %a: memref<?xf32>, %o: index) {
    %signed = vec.extsi %b : vector<3xi8> to vector<3xi32>
    %unsigned = vec.extui %b : vector<3xi8> to vector<3xi32>
    %low = vec.trunci %i : vector<3xi32> to vector<3xi8>
    %sitofp = vec.sitofp %i : vector<3xi32> to vector<3xf32>
    %uitofp = vec.uitofp %i : vector<3xi32> to vector<3xf32>
    %fptosi = vec.fptosi %f : vector<3xf32> to vector<3xi32>
    %fptoui = vec.fptoui %f : vector<3xf32> to vector<3xi32>
    %step = vec.step : vector<3xindex>
    %lanes = vec.index_cast %step : vector<3xindex> to vector<3xi32>
    %m = vec.cmpi slt, %i, %lanes : vector<3xi32>
    %nan = vec.cmpf uno, %f, %f : vector<3xf32>
    %chosen = vec.select %m, %f, %sitofp : vector<3xi1>, vector<3xf32>
    %g = vec.gather %a[%o] [%i], %m, %f : memref<?xf32>, vector<3xi32>, vector<3xi1>, vector<3xf32> into vector<3xf32>
    vec.scatter %a[%o] [%step], %m, %g : memref<?xf32>, vector<3xindex>, vector<3xi1>, vector<3xf32>
    func.return
  }
}
