# liblowbit_jni.so finds these by name.
-keep class lowbit.Native { *; }
-keep class lowbit.Native$Receiver { *; }
