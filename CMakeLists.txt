cmake_minimum_required(VERSION 3.22)
project(ckw VERSION 0.1.0 LANGUAGES CXX)

add_subdirectory(ckw)
