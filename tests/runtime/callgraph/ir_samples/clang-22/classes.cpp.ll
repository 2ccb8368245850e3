; ModuleID = 'classes.cpp'
source_filename = "classes.cpp"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

$__covrec_60089829AF475E6Au = comdat any

$__covrec_E23A6E1CE18B7CA7u = comdat any

$__covrec_B6FCDD58AD5221F3u = comdat any

@__profn__ZN6Square4areaEv = private constant [17 x i8] c"_ZN6Square4areaEv"
@__profn__ZN6Square5sidesEv = private constant [18 x i8] c"_ZN6Square5sidesEv"
@__profn__Z7measureR5Shape = private constant [17 x i8] c"_Z7measureR5Shape"
@_ZTV6Square = dso_local unnamed_addr constant { [4 x ptr] } { [4 x ptr] [ptr null, ptr @_ZTI6Square, ptr @_ZN6Square4areaEv, ptr @_ZN6Square5sidesEv] }, align 8, !type !0, !type !1, !type !2, !type !3, !type !4, !type !5
@_ZTI6Square = dso_local constant { ptr, ptr, ptr } { ptr getelementptr inbounds (ptr, ptr @_ZTVN10__cxxabiv120__si_class_type_infoE, i64 2), ptr @_ZTS6Square, ptr @_ZTI5Shape }, align 8
@_ZTVN10__cxxabiv120__si_class_type_infoE = external global [0 x ptr]
@_ZTS6Square = dso_local constant [8 x i8] c"6Square\00", align 1
@_ZTI5Shape = external constant ptr
@__covrec_60089829AF475E6Au = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 6919948132256538218, i32 9, i64 24, i64 -5772169345748562432, [9 x i8] c"\01\01\00\01\01\03\14\00!" }>, section "__llvm_covfun", comdat, align 8
@__covrec_E23A6E1CE18B7CA7u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -2145281202166465369, i32 9, i64 24, i64 -5772169345748562432, [9 x i8] c"\01\01\00\01\01\04\15\00\22" }>, section "__llvm_covfun", comdat, align 8
@__covrec_B6FCDD58AD5221F3u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -5261086891740880397, i32 9, i64 24, i64 -5772169345748562432, [9 x i8] c"\01\01\00\01\01\05\1B\02\02" }>, section "__llvm_covfun", comdat, align 8
@__llvm_coverage_mapping = private constant { { i32, i32, i32, i32 }, [24 x i8] } { { i32, i32, i32, i32 } { i32 0, i32 24, i32 0, i32 6 }, [24 x i8] c"\02\0D\15x\DAc\E0N\CEI,.N-\D6K.(\00\00\1A\FE\04k" }, section "__llvm_covmap", align 8
@llvm.used = appending global [4 x ptr] [ptr @__covrec_60089829AF475E6Au, ptr @__covrec_E23A6E1CE18B7CA7u, ptr @__covrec_B6FCDD58AD5221F3u, ptr @__llvm_coverage_mapping], section "llvm.metadata"

; Function Attrs: mustprogress noinline nounwind optnone uwtable
define dso_local noundef i32 @_ZN6Square4areaEv(ptr noundef nonnull align 8 dereferenceable(8) %0) unnamed_addr #0 align 2 !dbg !19 {
  %2 = alloca ptr, align 8
  store ptr %0, ptr %2, align 8
  %3 = load ptr, ptr %2, align 8
  call void @llvm.instrprof.increment(ptr @__profn__ZN6Square4areaEv, i64 24, i32 1, i32 0), !dbg !22
  ret i32 1, !dbg !23
}

; Function Attrs: nounwind
declare void @llvm.instrprof.increment(ptr, i64, i32, i32) #1

; Function Attrs: mustprogress noinline nounwind optnone uwtable
define dso_local noundef i32 @_ZN6Square5sidesEv(ptr noundef nonnull align 8 dereferenceable(8) %0) unnamed_addr #0 align 2 !dbg !24 {
  %2 = alloca ptr, align 8
  store ptr %0, ptr %2, align 8
  %3 = load ptr, ptr %2, align 8
  call void @llvm.instrprof.increment(ptr @__profn__ZN6Square5sidesEv, i64 24, i32 1, i32 0), !dbg !25
  ret i32 4, !dbg !26
}

; Function Attrs: mustprogress noinline optnone uwtable
define dso_local noundef i32 @_Z7measureR5Shape(ptr noundef nonnull align 8 dereferenceable(8) %0) #2 !dbg !27 !type !28 !type !29 {
  %2 = alloca ptr, align 8
  store ptr %0, ptr %2, align 8
  call void @llvm.instrprof.increment(ptr @__profn__Z7measureR5Shape, i64 24, i32 1, i32 0), !dbg !30
  %3 = load ptr, ptr %2, align 8, !dbg !31, !nonnull !21, !align !32
  %4 = load ptr, ptr %3, align 8, !dbg !31
  %5 = call i1 @llvm.public.type.test(ptr %4, metadata !"_ZTS5Shape"), !dbg !31
  call void @llvm.assume(i1 %5), !dbg !31
  %6 = getelementptr inbounds ptr, ptr %4, i64 1, !dbg !31
  %7 = load ptr, ptr %6, align 8, !dbg !31
  %8 = call noundef i32 %7(ptr noundef nonnull align 8 dereferenceable(8) %3), !dbg !31
  ret i32 %8, !dbg !31
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i1 @llvm.public.type.test(ptr, metadata) #3

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write)
declare void @llvm.assume(i1 noundef) #4

attributes #0 = { mustprogress noinline nounwind optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nounwind }
attributes #2 = { mustprogress noinline optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #3 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write) }

!llvm.dbg.cu = !{!6}
!llvm.module.flags = !{!8, !9, !10, !11, !12, !13, !14, !15, !16, !17}
!llvm.ident = !{!18}

!0 = !{i64 16, !"_ZTS5Shape"}
!1 = !{i64 16, !"_ZTSM5ShapeFivE.virtual"}
!2 = !{i64 24, !"_ZTSM5ShapeFivE.virtual"}
!3 = !{i64 16, !"_ZTS6Square"}
!4 = !{i64 16, !"_ZTSM6SquareFivE.virtual"}
!5 = !{i64 24, !"_ZTSM6SquareFivE.virtual"}
!6 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !7, producer: "Debian clang version 22.1.8 (1~deb12u1)", isOptimized: false, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!7 = !DIFile(filename: "classes.cpp", directory: ".", checksumkind: CSK_MD5, checksum: "e7c300fb55518ecc9408d667a256f0af")
!8 = !{i32 2, !"EnableValueProfiling", i32 0}
!9 = !{i32 7, !"Dwarf Version", i32 5}
!10 = !{i32 2, !"Debug Info Version", i32 3}
!11 = !{i32 1, !"wchar_size", i32 4}
!12 = !{i32 1, !"Virtual Function Elim", i32 0}
!13 = !{i32 4, !"CFI Canonical Jump Tables", i32 0}
!14 = !{i32 8, !"PIC Level", i32 2}
!15 = !{i32 7, !"PIE Level", i32 2}
!16 = !{i32 7, !"uwtable", i32 2}
!17 = !{i32 7, !"frame-pointer", i32 2}
!18 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!19 = distinct !DISubprogram(name: "area", scope: !7, file: !7, line: 3, type: !20, scopeLine: 3, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !6)
!20 = !DISubroutineType(types: !21)
!21 = !{}
!22 = !DILocation(line: 0, scope: !19)
!23 = !DILocation(line: 3, scope: !19)
!24 = distinct !DISubprogram(name: "sides", scope: !7, file: !7, line: 4, type: !20, scopeLine: 4, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !6)
!25 = !DILocation(line: 0, scope: !24)
!26 = !DILocation(line: 4, scope: !24)
!27 = distinct !DISubprogram(name: "measure", scope: !7, file: !7, line: 5, type: !20, scopeLine: 5, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !6)
!28 = !{i64 0, !"_ZTSFiR5ShapeE"}
!29 = !{i64 0, !"_ZTSFiR5ShapeE.generalized"}
!30 = !DILocation(line: 0, scope: !27)
!31 = !DILocation(line: 6, scope: !27)
!32 = !{i64 8}
