"""Seeded simulations on synthetic data: do intervals cover, and do tests keep their level?"""
