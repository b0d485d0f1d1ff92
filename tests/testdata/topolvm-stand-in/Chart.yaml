apiVersion: v2
name: topolvm
description: A stand-in for TopoLVM's chart. It has only the names and fields that the swap depends on.
version: 0.1.0
